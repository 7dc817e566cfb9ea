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
	bool is_doubted; /* Its rule must not be RULE_CALL_UNCHECKED. */
};

struct walk {
	enum gap_reason cut; /* GAP_NONE if the stack is complete. */
	bool ends_at_zero; /* The cut is at a return address of 0. */
	size_t depth;
	struct walk_frame frames[EMBER_MAX_FRAMES]; /* Leaf first. */
};

/* The rule for a frame's code, which lasts until the next call, or NULL if that has to wait. */
typedef const struct unwind_rule *(*rule_finder)(void *context, const struct walk_frame *frame);

/* False if `find` had to wait: the frames so far are then cut with GAP_RULES_LATE. */
bool unwind(const struct user_state *state, rule_finder find, void *context, struct walk *ret);
