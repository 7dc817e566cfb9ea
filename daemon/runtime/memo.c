#include "runtime/memo.h"

#define MOST_MEMORY (2 * MIB)

void memo_clear(struct memo *memo)
{
	intern_deinit(&memo->keys);
	intern_deinit(&memo->values);
	free(memo->value_ids.items);
	*memo = (struct memo){0};
}

size_t memo_memory(const struct memo *memo)
{
	return intern_memory(&memo->keys) + intern_memory(&memo->values) +
	       memo->value_ids.capacity * sizeof(*memo->value_ids.items);
}

struct cursor memo_find(const struct memo *memo, struct memo_key key)
{
	uint32_t id = intern_find(&memo->keys, &key, sizeof(key));

	if (id == INTERN_ABSENT)
		return (struct cursor){0};
	id = memo->value_ids.items[id];
	return cursor_over(intern_key(&memo->values, id), intern_key_size(&memo->values, id));
}

void memo_keep(struct memo *memo, struct memo_key key, const void *value, size_t size)
{
	if (memo_memory(memo) > MOST_MEMORY)
		memo_clear(memo);
	uint32_t id = intern_add(&memo->keys, &key, sizeof(key));
	if (id == memo->value_ids.count)
		VECTOR_PUSH(memo->value_ids, 0);
	memo->value_ids.items[id] = intern_add(&memo->values, value, size);
}
