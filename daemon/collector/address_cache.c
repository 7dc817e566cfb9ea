#include "collector/address_cache.h"

#include <string.h>

#include "base/memory.h"
#include "sample/bpf/shared.h"

#define FIRST_SLOT_COUNT 1024

void address_cache_deinit(struct address_cache *table)
{
	free(table->slots);
	intern_deinit(&table->rules);
	*table = (struct address_cache){0};
}

size_t address_cache_memory(const struct address_cache *table)
{
	return table->slot_count * sizeof(*table->slots) + intern_memory(&table->rules);
}

static uint32_t home_of(const struct address_cache *table, struct address_key key)
{
	uint64_t owner = (uint64_t)key.serial << 32 | (uint64_t)key.generation << 2 | key.owner;

	/* Each frame waits for this, so the address goes through one multiplication only. */
	return (mix(0, owner) + key.place) * 0x9e3779b97f4a7c15U >> 38 & (table->slot_count - 1);
}

/* The slot that holds the key, or the free one where it belongs. */
static inline struct cached_address *probe(const struct address_cache *table,
                                           struct address_key key)
{
	for (uint32_t at = home_of(table, key);; at = (at + 1) & (table->slot_count - 1)) {
		struct cached_address *slot = &table->slots[at];
		if (!slot->is_used || memcmp(&slot->key, &key, sizeof(key)) == 0)
			return slot;
	}
}

void address_cache_prefetch(const struct address_cache *table, struct address_key key)
{
	if (table->slots)
		__builtin_prefetch(&table->slots[home_of(table, key)]);
}

const struct cached_address *address_cache_find(const struct address_cache *table,
                                                struct address_key key)
{
	const struct cached_address *slot = table->slots ? probe(table, key) : NULL;

	return slot && slot->is_used ? slot : NULL;
}

static void grow(struct address_cache *table)
{
	AUTO_FREE struct cached_address *old = table->slots;
	uint32_t old_count = table->slot_count;

	table->slot_count = MAX(2 * old_count, FIRST_SLOT_COUNT);
	table->slots = allocate(table->slot_count, sizeof(*table->slots));
	for (uint32_t i = 0; i < old_count; i++)
		if (old[i].is_used)
			*probe(table, old[i].key) = old[i];
}

struct cached_address *address_cache_add(struct address_cache *table, struct address_key key,
                                         struct unwind_rule rule, uint32_t frame)
{
	if (table->count >= table->slot_count / 4 * 3)
		grow(table);
	struct cached_address *slot = probe(table, key);
	table->count += !slot->is_used;
	*slot = (struct cached_address){key, intern_add(&table->rules, &rule, sizeof(rule)), frame,
	                                .is_used = true};
	return slot;
}
