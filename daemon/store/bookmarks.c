#include "store/bookmarks.h"

#include "base/memory.h"
#include "base/text.h"

void bookmarks_deinit(struct bookmarks *bookmarks)
{
	for (size_t i = 0; i < bookmarks->count; i++) {
		free(bookmarks->items[i].name);
		buffer_deinit(&bookmarks->items[i].bytes);
	}
	free(bookmarks->items);
}

struct bookmark *bookmarks_find(const struct bookmarks *bookmarks, const char *name)
{
	for (size_t i = 0; i < bookmarks->count; i++)
		if (text_equal(bookmarks->items[i].name, name))
			return &bookmarks->items[i];
	return NULL;
}

void bookmarks_set(struct bookmarks *bookmarks, const char *name, const void *bytes, size_t size)
{
	struct bookmark *bookmark = bookmarks_find(bookmarks, name);

	if (!bookmark) {
		VECTOR_PUSH(*bookmarks, (struct bookmark){copy_text(name)});
		bookmark = &bookmarks->items[bookmarks->count - 1];
	}
	bookmark->bytes.size = 0;
	buffer_append(&bookmark->bytes, bytes, size);
}

struct bookmarks bookmarks_copy(const struct bookmarks *original)
{
	struct bookmarks copy = {0};

	for (size_t i = 0; i < original->count; i++)
		bookmarks_set(&copy, original->items[i].name, original->items[i].bytes.data,
		              original->items[i].bytes.size);
	return copy;
}
