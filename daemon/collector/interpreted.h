/* Puts an interpreter's frames in the place of its loop. Called with the collector's lock. */
#pragma once

#include "collector/pending_lookup.h"

struct user_frame {
	uint32_t frame, callers;
	struct runtime_code code;
	struct {
		uint32_t frame, callers;
		/* Interpreted frames found in this native frame, and shown as its callers. */
	} from_slots[TOKENS_PER_FRAME];
};

static inline struct user_frame user_frame_of(const struct cached_address *cached)
{
	return (struct user_frame){cached->frame, cached->callers, cached->code};
}

/*
 * Finds the interpreted frames that came with no snapshot: those of a sleeping thread, and those in
 * the stack's copy, which it puts in `native`. `native` has an item for each frame of `walk`, and
 * both may be extended onto a runtime's own stack.
 */
struct pending_lookup interpreted_lookup(struct collector *collector, struct resolver_input *input,
                                         struct walk *walk, struct user_frame *native);

/* Leaf first. */
struct merged_stack {
	uint32_t frames[EMBER_MAX_FRAMES];
	size_t depth;
	enum gap_reason cut;
};

void interpreted_merge(struct collector *collector, const struct resolver_input *input,
                       const struct walk *walk, const struct user_frame *native,
                       struct merged_stack *ret);
