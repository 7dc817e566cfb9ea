/* Puts an interpreter's frames in the place of its loop. Called with the collector's lock. */
#pragma once

#include "collector/need.h"
#include "unwind/unwind.h"

/* Has BPF read the frames of this sample's program from now on, or else leaves advice. */
void interpreted_notice(struct collector *collector, const struct subject *subject,
                        uint8_t version);

/* Learns the names that came with the sample. The need is for any that did not. */
struct need interpreted_learn(struct collector *collector, const struct subject *subject);

/* For the frames of a sleeping thread. Ask after its native walk, which notices the interpreter. */
struct need interpreted_need_frames(struct collector *collector, const struct subject *subject);

struct user_frame {
	uint32_t frame;
	uint8_t role; /* enum code_role */
};

/* Leaf first. */
struct woven_stack {
	uint32_t frames[EMBER_MAX_FRAMES];
	size_t depth;
	enum gap_reason cut;
};

/* `native` has an item for each frame of `walk`. */
void interpreted_weave(struct collector *collector, const struct subject *subject,
                       const struct walk *walk, const struct user_frame *native,
                       struct woven_stack *ret);
