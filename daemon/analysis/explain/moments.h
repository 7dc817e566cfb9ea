/* Searches a long range for moments to explain: short ranges in which a program's use jumped. */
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

/* The profile's times must be floored to the step. It needs no stacks. */
void moments_add_steps(struct moments *moments, const struct profile *profile);
/* These take the same profiles as stalls_find() and events_find(). */
void moments_add_stalls(struct moments *moments, const struct profile *reports);
void moments_add_events(struct moments *moments, struct profile *rows,
                        const struct selector *selector);
/* Keeps the `most` largest moments that do not overlap, the largest first. */
void moments_choose(struct moments *moments, size_t most);
/* False for a moment at the very start, which has too little before it to compare with. */
bool moments_have_baseline(const struct moments *moments, int64_t start);
