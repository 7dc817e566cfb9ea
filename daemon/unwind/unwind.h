/*
 * The unwinder walks a copy of a thread's stack, from the sampled registers to the outermost frame.
 * For each frame it asks the caller for an unwind rule, which says where the return address and the
 * saved registers are. It does no I/O, reads no clock and allocates nothing.
 */
#pragma once

#include "ember/limits.h"
#include "model/gap_reason.h"
#include "model/unwind_rule.h"
#include "model/user_state.h"

struct walk_frame {
	struct proc_addr at; /* The sampled instruction, or the last byte of a caller's call. */
	uint64_t stack_pointer; /* 0 for a frame that came from the kernel's callchain. */
	uint64_t frame_pointer; /* 0 if it is unknown. */
	bool is_interrupted; /* It stopped at `at`, and not in a call. */
	/* `at` may not be in a call, so its rule must not be RULE_CALL_UNCHECKED. */
	bool is_doubted;
};

struct walk {
	enum gap_reason cut; /* GAP_NONE if the stack is complete. */
	bool ends_at_zero; /* The cut is at a return address of 0. */
	size_t depth;
	struct walk_frame frames[EMBER_MAX_FRAMES]; /* Leaf first. */
};

/* The rule for a frame's code, valid until the next call; NULL if a lookup has to come first. */
typedef const struct unwind_rule *(*rule_finder)(void *context, const struct walk_frame *frame);

/* False if `find` gave NULL: the frames so far are then cut with GAP_RULES_LATE. */
bool unwind(const struct user_state *state, rule_finder find, void *context, struct walk *ret);
