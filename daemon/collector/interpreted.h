/* Puts an interpreter's frames in the place of its loop. Called with the collector's lock. */
#pragma once

#include "collector/pending_lookup.h"

struct user_frame {
	uint32_t frame, callers;
	struct runtime_code code;
	struct {
		uint32_t frame, callers;
	} from_slots[TOKENS_PER_FRAME]; /* These follow it. */
};

static inline struct user_frame user_frame_of(const struct cached_address *cached)
{
	return (struct user_frame){cached->frame, cached->callers, cached->code};
}

/*
 * For frames that came with no snapshot: those of a sleeping thread, and those in the copy, which
 * replace theirs in `native`. That has an item for each frame of `walk`. Both may also go on
 * to a runtime's own stack.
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
