/* Which generated code lies at an address, now and in the last few seconds. No I/O, no clock. */
#pragma once

#include <assert.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

#define MAX_CODE_RANGES 131072

struct code_range {
	uint64_t start;
	uint32_t size;
	uint32_t serial; /* Rises with each record. The pieces of a split range share it. */
	int64_t born;
	uint64_t offset : 40; /* Of its record in the file. */
	uint64_t name : 24; /* For the index's owner; 0 until the name has been read. */
};
static_assert(sizeof(struct code_range) == 32, "there are very many");

struct code_ranges {
	struct code_range *items;
	size_t count, capacity;
};

/* A zeroed index is empty and ready. */
struct code_index {
	struct code_ranges current; /* Sorted and disjoint. */
	VECTOR(struct replaced_range {
		struct code_range range;
		int64_t died;
	})
	replaced;
	int64_t horizon; /* No one will ask about a time before this. */
};

void code_index_deinit(struct code_index *index);
size_t code_index_memory(const struct code_index *index);

/* Each range replaces what it overlaps. Over the limit, old ranges with unread names go. */
void code_index_add(struct code_index *index, const struct code_range *ranges, size_t count);
/* All the code ended at `time`. Only ranges whose names have been read are remembered. */
void code_index_end_all(struct code_index *index, int64_t time);
void code_index_advance(struct code_index *index, int64_t horizon);
void code_index_forget_names(struct code_index *index);

/* What lay there at `time`, or else what came first after it. NULL if nothing did. */
struct code_range *code_index_find(const struct code_index *index, uint64_t address, int64_t time);
