/*
 * Gives each distinct run of bytes a dense id, counted from 0. Keys are compared in full, never
 * by hash alone. They lie end to end in one arena, so keys of one type keep its alignment, and a
 * pointer to one lasts only until the next addition. A zeroed table is empty and ready.
 */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

#define INTERN_ABSENT UINT32_MAX

struct intern {
	struct buffer arena;
	size_t *ends;
	size_t ends_capacity;
	struct intern_slot *slots;
	uint32_t slot_count;
	uint32_t count;
	uint32_t unindexed; /* How many of the newest keys are not in the hash index yet. */
	bool holds_text; /* A NUL follows each key. Set this before the first addition. */
};

struct intern_bytes {
	const void *bytes;
	size_t size;
};

void intern_deinit(struct intern *table);
#define AUTO_INTERN __attribute__((cleanup(intern_deinit)))

/* Sizes the index for `count` keys in all, which spares growing it step by step. */
void intern_reserve(struct intern *table, uint32_t count);

/*
 * Returns the key's id, which equals the old count if the key is new. `key` must not point into
 * this table.
 */
uint32_t intern_add(struct intern *table, const void *key, size_t size);
/* As intern_add for each key in turn, but with prefetching to overlap the cache misses. */
void intern_add_all(struct intern *table, const struct intern_bytes *keys, size_t count,
                    uint32_t *ids);
/* Always a new id, for callers whose ids must match another table's. */
uint32_t intern_append(struct intern *table, const void *key, size_t size);
/*
 * As intern_append, but hashing is put off until the next intern_add or intern_append. intern_find
 * must not be called before then.
 */
uint32_t intern_append_lazily(struct intern *table, const void *key, size_t size);
/* Drops the keys from id `count` on, which must have been appended lazily and not hashed since. */
void intern_truncate(struct intern *table, uint32_t count);
uint32_t intern_find(const struct intern *table, const void *key, size_t size);
size_t intern_memory(const struct intern *table);

static inline void *intern_key(const struct intern *table, uint32_t id)
{
	return table->arena.data + (id ? table->ends[id - 1] : 0);
}

static inline size_t intern_key_size(const struct intern *table, uint32_t id)
{
	return table->ends[id] - (id ? table->ends[id - 1] : 0) - table->holds_text;
}
