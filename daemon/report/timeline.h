/* Time or memory used in each step of a range, and by whom. docs/history.md describes the JSON. */
#pragma once

#include "profile/range.h"

#define TIMELINE_MIN_STEP (20 * MILLISECOND)
#define TIMELINE_MAX_BUCKETS 50000

struct timeline_options {
	int64_t step; /* 0 to have one chosen. */
	int by; /* Which of the option's choices. */
	int64_t limit;
	struct pattern focus;
};

extern const struct option_group timeline_options_group;

/* Chooses the step if none is given. -EINVAL if it makes too many buckets. */
int timeline_settle(struct timeline_options *options, enum profile_type type, struct span range,
                    struct error *error);
bool timeline_needs_stacks(const struct timeline_options *options, enum profile_type type,
                           const struct wait_selector *waits);

/*
 * The rows' times must be multiples of the step. `passes` lists the spans that were sampled; they
 * overlap where a time was sampled twice. Sorts the rows.
 */
void timeline_write(struct profile *profile, const struct span_list *passes,
                    const struct timeline_options *options, FILE *out);
