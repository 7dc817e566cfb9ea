#include "base/intern.h"

#include <assert.h>
#include <string.h>
#include <xxhash.h>

#include "base/memory.h"

struct intern_slot {
	uint32_t hash;
	uint32_t id_plus_one; /* 0 in a free slot */
};

void intern_deinit(struct intern *table)
{
	buffer_deinit(&table->arena);
	free(table->ends);
	free(table->slots);
	*table = (struct intern){.holds_text = table->holds_text};
}

/* The slot that holds the key, or the free one where it belongs. */
static struct intern_slot *probe(const struct intern *table, uint32_t hash, const void *key,
                                 size_t size)
{
	for (uint32_t at = hash;; at++) {
		struct intern_slot *slot = &table->slots[at & (table->slot_count - 1)];
		if (slot->id_plus_one == 0)
			return slot;
		uint32_t id = slot->id_plus_one - 1;
		if (slot->hash == hash && intern_key_size(table, id) == size &&
		    (size == 0 || memcmp(intern_key(table, id), key, size) == 0))
			return slot;
	}
}

static void resize_slots(struct intern *table, uint32_t slot_count)
{
	struct intern_slot *slots = reallocate(NULL, slot_count, sizeof(*slots));

	/* calloc's pages would fault twice: once when a slot is read, and once when it is set. */
	memset(slots, 0, slot_count * sizeof(*slots));
	for (uint32_t i = 0; i < table->slot_count; i++) {
		if (table->slots[i].id_plus_one == 0)
			continue;
		uint32_t at = table->slots[i].hash;
		while (slots[at & (slot_count - 1)].id_plus_one)
			at++;
		slots[at & (slot_count - 1)] = table->slots[i];
	}
	free(table->slots);
	table->slots = slots;
	table->slot_count = slot_count;
}

void intern_reserve(struct intern *table, uint32_t count)
{
	uint32_t slot_count = MAX(table->slot_count, 16);

	while (count > slot_count / 4 * 3 && slot_count <= UINT32_MAX / 2)
		slot_count *= 2;
	if (slot_count > table->slot_count)
		resize_slots(table, slot_count);
	RESERVE(table->ends, table->ends_capacity, count);
}

static uint32_t store_key(struct intern *table, const void *key, size_t size)
{
	uint8_t *copy = buffer_extend(&table->arena, size + table->holds_text);

	if (size > 0)
		memcpy(copy, key, size);
	if (table->holds_text)
		copy[size] = '\0';
	RESERVE(table->ends, table->ends_capacity, (size_t)table->count + 1);
	table->ends[table->count] = table->arena.size;
	return table->count++;
}

static void complete_index(struct intern *table)
{
	intern_reserve(table, table->count + 1);
	for (; table->unindexed > 0; table->unindexed--) {
		uint32_t id = table->count - table->unindexed;
		size_t size = intern_key_size(table, id);
		uint32_t hash = XXH3_64bits(intern_key(table, id), size);
		struct intern_slot *slot = probe(table, hash, intern_key(table, id), size);
		if (slot->id_plus_one == 0)
			*slot = (struct intern_slot){hash, id + 1};
	}
}

static uint32_t insert(struct intern *table, uint32_t hash, const void *key, size_t size,
                       bool always)
{
	if (table->unindexed)
		complete_index(table);
	if (table->count >= table->slot_count / 4 * 3)
		intern_reserve(table, table->count + 1);
	struct intern_slot *slot = probe(table, hash, key, size);
	if (slot->id_plus_one == 0)
		*slot = (struct intern_slot){hash, table->count + 1};
	else if (!always)
		return slot->id_plus_one - 1;
	return store_key(table, key, size);
}

uint32_t intern_add(struct intern *table, const void *key, size_t size)
{
	return insert(table, XXH3_64bits(key, size), key, size, false);
}

static void prefetch_match(const struct intern *table, uint32_t hash, size_t size)
{
	for (uint32_t at = hash;; at++) {
		struct intern_slot slot = table->slots[at & (table->slot_count - 1)];
		if (slot.id_plus_one == 0)
			return;
		if (slot.hash != hash)
			continue;
		const char *key = intern_key(table, slot.id_plus_one - 1);
		for (size_t offset = 0; offset < size; offset += CACHE_LINE)
			__builtin_prefetch(key + offset);
		__builtin_prefetch(key + size);
		return;
	}
}

void intern_add_all(struct intern *table, const struct intern_bytes *keys, size_t count,
                    uint32_t *ids)
{
	uint32_t *hashes = ids;

	if (table->slot_count == 0)
		intern_reserve(table, 1);
	for (size_t i = 0; i < count; i++) {
		hashes[i] = XXH3_64bits(keys[i].bytes, keys[i].size);
		__builtin_prefetch(&table->slots[hashes[i] & (table->slot_count - 1)]);
	}
	for (size_t i = 0; i < count; i++)
		prefetch_match(table, hashes[i], keys[i].size);
	for (size_t i = 0; i < count; i++)
		ids[i] = insert(table, hashes[i], keys[i].bytes, keys[i].size, false);
}

uint32_t intern_append(struct intern *table, const void *key, size_t size)
{
	return insert(table, XXH3_64bits(key, size), key, size, true);
}

uint32_t intern_append_lazily(struct intern *table, const void *key, size_t size)
{
	table->unindexed++;
	return store_key(table, key, size);
}

void intern_truncate(struct intern *table, uint32_t count)
{
	assert(table->count - count <= table->unindexed);
	table->unindexed -= table->count - count;
	table->count = count;
	table->arena.size = count ? table->ends[count - 1] : 0;
}

uint32_t intern_find(const struct intern *table, const void *key, size_t size)
{
	assert(!table->unindexed);
	if (table->count == 0)
		return INTERN_ABSENT;
	return probe(table, XXH3_64bits(key, size), key, size)->id_plus_one - 1;
}

size_t intern_memory(const struct intern *table)
{
	return table->arena.capacity + table->ends_capacity * sizeof(*table->ends) +
	       table->slot_count * sizeof(*table->slots);
}
