/* How far each reader of the history has come, in its own encoding. */
#pragma once

#include "base/buffer.h"

struct bookmark {
	char *name;
	struct buffer bytes;
};

struct bookmarks {
	struct bookmark *items;
	size_t count, capacity;
};

void bookmarks_deinit(struct bookmarks *bookmarks);
#define AUTO_BOOKMARKS __attribute__((cleanup(bookmarks_deinit)))

struct bookmark *bookmarks_find(const struct bookmarks *bookmarks, const char *name); /* Or NULL. */
void bookmarks_set(struct bookmarks *bookmarks, const char *name, const void *bytes, size_t size);
struct bookmarks bookmarks_copy(const struct bookmarks *original);
