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
	uint32_t unindexed; /* So many of the last keys have no slot yet. */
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

/* The key's id; it is new if it equals the count before the call. `key` is not in this table. */
uint32_t intern_add(struct intern *table, const void *key, size_t size);
/* The same for each key in turn, but with their cache misses overlapped. */
void intern_add_all(struct intern *table, const struct intern_bytes *keys, size_t count,
                    uint32_t *ids);
/* Always a new id, for callers whose ids must match another table's. */
uint32_t intern_append(struct intern *table, const void *key, size_t size);
/* The same, but the key is hashed only if another kind of addition follows. Not for intern_find. */
uint32_t intern_append_lazily(struct intern *table, const void *key, size_t size);
/* Takes back the last keys, which were appended lazily. */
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
