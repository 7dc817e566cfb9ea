#include "collector/kernel/name_list.h"

#include <string.h>

/* A block's first name is whole, so a lookup reads no more than this many. */
#define NAMES_PER_BLOCK 32

void name_list_deinit(struct name_list *list)
{
	buffer_deinit(&list->bytes);
	free(list->block_starts.items);
}

/* An entry is the length of the prefix shared with the previous name (a byte), then the rest. */
uint32_t name_list_add(struct name_list *list, const char *name)
{
	size_t length = strnlen(name, LISTED_NAME_SIZE - 1);
	uint8_t shared = 0;

	if (list->count % NAMES_PER_BLOCK == 0)
		VECTOR_PUSH(list->block_starts, list->bytes.size);
	else
		while (shared < MIN(length, UINT8_MAX) && name[shared] == list->last[shared])
			shared++;
	memcpy(list->last, name, length);
	list->last[length] = '\0';
	buffer_append(&list->bytes, &shared, sizeof(shared));
	buffer_append(&list->bytes, list->last + shared, length - shared + 1);
	return list->count++;
}

void name_list_get(const struct name_list *list, uint32_t number, char ret[LISTED_NAME_SIZE])
{
	const uint8_t *entry =
		list->bytes.data + list->block_starts.items[number / NAMES_PER_BLOCK];

	for (uint32_t i = 0; i <= number % NAMES_PER_BLOCK; i++) {
		size_t size = strlen((const char *)entry + 1) + 1;
		memcpy(ret + entry[0], entry + 1, size);
		entry += 1 + size;
	}
}
