/* Picks the function to blame for a change: the deepest one whose stacks hold most of it. */
#pragma once

#include "base/text.h"
#include "profile/diff.h"
#include "profile/own_frames.h"

struct suspect {
	struct amount amount; /* The sum of the stacks that contain this function. */
	double depth_sum; /* The sum of its depths, weighted by each stack's `amount.value`. */
	struct own_frames *own; /* For a profile in which `frame` is this function. */
	uint32_t frame;
	size_t last_stack;
};

/* Zeroed, it is empty. It may be cleared and used again, which keeps the names' ids. */
struct suspects {
	struct intern names;
	VECTOR(struct suspect) all; /* By name. */
	VECTOR(uint32_t) touched;
	struct amount whole;
	size_t stacks;
	struct {
		struct own_frames own;
		uint32_t *names; /* For each string, its id among the names plus 1. */
	} sources[2];
};

struct culprit {
	const char *function, *caller; /* NULL where there is none. They last as the profiles do. */
	struct amount amount;
};

void suspects_deinit(struct suspects *suspects);
#define AUTO_SUSPECTS __attribute__((cleanup(suspects_deinit)))

void suspects_clear(struct suspects *suspects);
/* For each value of `is_before`, every call must pass the same profile. */
void suspects_add(struct suspects *suspects, const struct profile *profile, bool is_before,
                  struct stack stack, double value, double count);
/* The largest growth of any function. */
struct amount suspects_most_grown(const struct suspects *suspects);
struct culprit suspects_name(struct suspects *suspects, bool is_wait);
/* " in ProcSleep, under heap_update", or "". The caller frees it. */
char *culprit_words(struct culprit culprit);

static inline char *culprit_function(struct culprit culprit)
{
	return culprit.function ? copy_text(culprit.function) : NULL;
}
