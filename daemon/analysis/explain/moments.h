/* Where in a long time to look: the ranges in which some program's use jumped. */
#pragma once

#include "profile/range.h"

struct moment {
	struct span range;
	double size; /* As that of a finding. */
};

struct moments {
	struct span whole; /* What was sampled. */
	int64_t step;
	bool has_rows; /* Something that is selected ran, waited or held memory. */
	VECTOR(struct moment) all;
};

/* Each takes a profile whose times are floored to the step. It needs no stacks. */
void moments_add_steps(struct moments *moments, const struct profile *profile);
/* These take them as stalls_find and events_find do. */
void moments_add_stalls(struct moments *moments, const struct profile *reports);
void moments_add_events(struct moments *moments, struct profile *rows,
                        const struct selector *selector);
/* Leaves the largest that do not overlap, the largest first. */
void moments_choose(struct moments *moments, size_t most);
