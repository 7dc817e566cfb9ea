/* Comparing two profiles: a common scale, common names, and what sampling noise explains. */
#pragma once

#include "profile/profile.h"

enum normalization {
	NORMALIZE_AUTO,
	NORMALIZE_DURATION,
	NORMALIZE_TOTAL,
	NORMALIZE_NONE,
	NORMALIZE_RUN,
};
extern const char *const normalization_names[]; /* Ends with NULL. */

/* A sum of samples. Where two profiles are compared, `value` is the later one's. */
struct amount {
	double value, variance;
	double before, before_variance;
};

static inline void amount_add(struct amount *sum, const struct amount *more)
{
	sum->value += more->value;
	sum->variance += more->variance;
	sum->before += more->before;
	sum->before_variance += more->before_variance;
}

/* Whether the profile does not say what it measures, as folded text does not. */
bool is_untyped(const struct profile_info *info);

/*
 * Gives a profile that does not say what it measures, such as folded text, the type of `model`.
 * Its numbers are taken to be in the unit that Ember's own folded output of that type has.
 */
void profile_adopt_type(struct profile *profile, const struct profile *model);

/*
 * Folded text names the process in its first frame, where other formats have a label. Turns that
 * frame into the comm label if `model`, which may be `profile`, has a process of that name.
 */
void profile_adopt_comms(struct profile *profile, const struct profile *model);

/*
 * An offset means nothing in another build. In both profiles, the unnamed frames of each library
 * whose builds differ become one frame, "[libfoo.so]".
 */
void diff_merge_moved_frames(struct profile *before, struct profile *after);

/*
 * Whether the two sides of `amount` differ significantly. When `candidates` amounts are tested
 * together, the chance of any false alarm is 1%. `whole` holds the totals of both profiles.
 */
bool diff_is_significant(const struct amount *amount, const struct amount *whole,
                         size_t candidates);
/* The least growth from `before` that would be significant; 0 if `whole` has no samples. */
double diff_smallest_growth(double before, const struct amount *whole, size_t candidates);
