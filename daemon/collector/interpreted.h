/* Puts an interpreter's frames in the place of its loop. Called with the collector's lock. */
#pragma once

#include "collector/pending_lookup.h"
#include "unwind/unwind.h"

/* Has BPF read the frames of this sample's program from now on, or else leaves advice. */
void interpreted_notice(struct collector *collector, const struct resolver_input *input,
                        uint8_t version);

/* Learns the names that came with the sample. The lookup is for any that did not. */
struct pending_lookup interpreted_learn(struct collector *collector,
                                        const struct resolver_input *input);

/* For the frames of a sleeping thread. Ask after its native walk, which notices the interpreter. */
struct pending_lookup interpreted_frames_lookup(struct collector *collector,
                                                const struct resolver_input *input);

struct user_frame {
	uint32_t frame;
	uint8_t role; /* enum code_role */
};

/* Leaf first. */
struct merged_stack {
	uint32_t frames[EMBER_MAX_FRAMES];
	size_t depth;
	enum gap_reason cut;
};

/* `native` has an item for each frame of `walk`. */
void interpreted_merge(struct collector *collector, const struct resolver_input *input,
                       const struct walk *walk, const struct user_frame *native,
                       struct merged_stack *ret);
