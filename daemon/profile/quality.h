/* How much of a profile can be trusted, counted from its rows. */
#pragma once

#include "profile/profile.h"

struct quality {
	double samples; /* Those that were kept; `lost` comes on top. */
	double lost;
	double lost_host_wide; /* The part of `lost` that comes from the profile's `losses`. */
	double complete, truncated; /* The rest of `samples` had no user stack. */
	double frames_named, frames_unnamed;
	/* Counts samples, but frames for the reasons that leave a frame unnamed. */
	double by_gap[GAP_LIMIT];
	double missing; /* Samples that lack frames of their runtime. */
	double missing_by_gap[GAP_LIMIT];
};

/* Adds the profile's rows to `quality`. Count before filters, which remove the evidence. */
void quality_add(struct quality *quality, const struct profile *profile);

/*
 * The innermost frame that shows the stack to lack frames of its runtime, or NULL: a marker,
 * generated code without a name or without its callers, or a JIT's interpreter that is running.
 */
const struct frame *stack_missing_frames(const struct profile *profile, struct stack stack);

/* Whether the stack stands for samples that were dropped, and so belong to no known process. */
bool stack_is_lost(const struct profile *profile, uint32_t stack);
