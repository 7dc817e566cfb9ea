/* The one function that stands for a change: the deepest whose stacks hold most of it. */
#pragma once

#include "base/text.h"
#include "profile/diff.h"
#include "profile/own_frames.h"

struct suspect {
	struct amount amount; /* Of the stacks that hold it. */
	double depth_sum; /* Weighted by the later side's values. */
	struct own_frames *own; /* Of a profile that has it, as this frame. */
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
/* Each side must always come with the same profile. */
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
