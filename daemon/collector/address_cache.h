/*
 * The unwind rule and the frame of each sampled address. Every frame of every sample is looked up
 * here, nearly always with cold caches, so a key and all that is known of it share half a cache
 * line.
 */
#pragma once

#include "base/intern.h"
#include "runtime/recognition.h"
#include "sample/bpf/shared.h"

enum address_owner {
	ADDRESS_IN_IMAGE, /* By the image's serial and a file offset. */
	ADDRESS_IN_UNREAD_FILE, /* By the mapped file's serial and a file offset. */
	ADDRESS_IN_PROCESS, /* By the serial of the process's JIT entry and an address. */
	ADDRESS_IN_KERNEL, /* By an address. */
};

struct address_key {
	uint64_t place;
	uint32_t serial;
	uint32_t owner : 2;
	uint32_t generation : 30;
};

struct cached_address {
	struct address_key key;
	uint32_t rule; /* An id in `rules`, since most addresses share a rule with many others. */
	uint32_t frame;
	uint32_t callers; /* The frames that it is inlined into: see stack_table_callers(). */
	struct runtime_code code;
	bool is_used;
};
static_assert(sizeof(struct cached_address) == 32, "two to a cache line");

/* A zeroed table is empty and ready. A pointer into it lasts until the next addition. */
struct address_cache {
	struct cached_address *slots;
	uint32_t slot_count, count;
	struct intern rules;
};

void address_cache_deinit(struct address_cache *table);
size_t address_cache_memory(const struct address_cache *table);

/* Replaces an entry that has the same key. */
struct cached_address *address_cache_add(struct address_cache *table, struct address_key key,
                                         struct unwind_rule rule, uint32_t frame);

static inline uint32_t address_cache_home(const struct address_cache *table, struct address_key key)
{
	uint64_t owner = (uint64_t)key.serial << 32 | (uint64_t)key.generation << 2 | key.owner;

	/* This is on each frame's critical path, so the address is multiplied only once. */
	return (mix(0, owner) + key.place) * 0x9e3779b97f4a7c15U >> 38 & (table->slot_count - 1);
}

/* The slot that holds the key, or the free one where it belongs. */
static inline struct cached_address *address_cache_probe(const struct address_cache *table,
                                                         struct address_key key)
{
	for (uint32_t at = address_cache_home(table, key);;
	     at = (at + 1) & (table->slot_count - 1)) {
		struct cached_address *slot = &table->slots[at];
		if (!slot->is_used ||
		    (slot->key.place == key.place && slot->key.serial == key.serial &&
		     slot->key.owner == key.owner && slot->key.generation == key.generation))
			return slot;
	}
}

static inline const struct cached_address *address_cache_find(const struct address_cache *table,
                                                              struct address_key key)
{
	const struct cached_address *slot = table->slots ? address_cache_probe(table, key) : NULL;

	return slot && slot->is_used ? slot : NULL;
}

/* For a key that is about to be looked up, so that several cache misses overlap. */
static inline void address_cache_prefetch(const struct address_cache *table, struct address_key key)
{
	if (table->slots)
		__builtin_prefetch(&table->slots[address_cache_home(table, key)]);
}

static inline const struct unwind_rule *address_cache_rule(const struct address_cache *table,
                                                           uint32_t rule)
{
	return (const struct unwind_rule *)table->rules.arena.data + rule;
}
