#include "collector/address_cache.h"

#include "base/memory.h"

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

static void grow(struct address_cache *table)
{
	AUTO_FREE struct cached_address *old = table->slots;
	uint32_t old_count = table->slot_count;

	table->slot_count = MAX(2 * old_count, FIRST_SLOT_COUNT);
	table->slots = allocate(table->slot_count, sizeof(*table->slots));
	for (uint32_t i = 0; i < old_count; i++)
		if (old[i].is_used)
			*address_cache_probe(table, old[i].key) = old[i];
}

struct cached_address *address_cache_add(struct address_cache *table, struct address_key key,
                                         struct unwind_rule rule, uint32_t frame)
{
	if (table->count >= table->slot_count / 4 * 3)
		grow(table);
	struct cached_address *slot = address_cache_probe(table, key);
	table->count += !slot->is_used;
	*slot = (struct cached_address){key, intern_add(&table->rules, &rule, sizeof(rule)), frame,
	                                .is_used = true};
	return slot;
}
