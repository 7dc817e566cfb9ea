#include "store/pairs.h"

void pairs_init(struct pairs *pairs)
{
	*pairs = (struct pairs){0};
	VECTOR_PUSH(*pairs, (struct pair){0});
}

void pairs_deinit(struct pairs *pairs)
{
	free(pairs->items);
	free(pairs->slots);
}

/* The slot that holds the pair's id, or the free one where it belongs. */
static uint32_t *probe(const struct pairs *pairs, struct pair pair)
{
	uint64_t hash = (pair.first * UINT64_C(0x9e3779b97f4a7c15)) ^ pair.second;

	for (size_t at = hash * UINT64_C(0xd6e8feb86659fd93) >> 32;; at++) {
		uint32_t *slot = &pairs->slots[at & (pairs->slot_count - 1)];
		const struct pair *held = &pairs->items[*slot];
		if (!*slot || (held->first == pair.first && held->second == pair.second))
			return slot;
	}
}

static bool takes_slot(const struct pairs *pairs, uint32_t id)
{
	return !pairs->is_tree || pairs->items[id].first + 1 != id;
}

static void grow_slots(struct pairs *pairs)
{
	pairs->slots_used = 0;
	for (uint32_t id = 1; id < pairs->count; id++)
		pairs->slots_used += takes_slot(pairs, id);
	while (pairs->slots_used >= pairs->slot_count / 2)
		pairs->slot_count = MAX(pairs->slot_count * 2, 64);
	free(pairs->slots);
	pairs->slots = allocate(pairs->slot_count, sizeof(*pairs->slots));
	for (uint32_t id = 1; id < pairs->count; id++)
		if (takes_slot(pairs, id))
			*probe(pairs, pairs->items[id]) = id;
}

uint32_t pairs_add(struct pairs *pairs, struct pair pair)
{
	if (pairs->is_tree) {
		uint32_t next = pair.first + 1;
		if (next == pairs->count)
			VECTOR_PUSH(*pairs, pair);
		if (pairs->items[next].first == pair.first &&
		    pairs->items[next].second == pair.second)
			return next;
	}
	if (pairs->slots_used >= pairs->slot_count / 2)
		grow_slots(pairs);

	uint32_t *slot = probe(pairs, pair);
	if (!*slot) {
		*slot = pairs->count;
		pairs->slots_used++;
		VECTOR_PUSH(*pairs, pair);
	}
	return *slot;
}

size_t pairs_memory(const struct pairs *pairs)
{
	return pairs->count * sizeof(*pairs->items) + pairs->slot_count * sizeof(*pairs->slots);
}
