/* Gives each distinct pair of numbers a dense id, in a third of the memory that intern.h takes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

struct pair {
	uint32_t first, second;
};

/* Id 0 is never given out. Items may also be pushed directly, until the first pairs_add. */
struct pairs {
	struct pair *items;
	size_t count, capacity;
	uint32_t *slots;
	size_t slot_count, slots_used;
	/*
	 * In a tree, `first` is the parent's id. Most pairs then have the id after their parent's,
	 * so they are found there and need no hash slot. Set this before the first addition.
	 */
	bool is_tree;
};

void pairs_init(struct pairs *pairs);
void pairs_deinit(struct pairs *pairs);
uint32_t pairs_add(struct pairs *pairs, struct pair pair);
size_t pairs_memory(const struct pairs *pairs);
