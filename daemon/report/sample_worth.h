/* What one sample is worth where a profile has only sums, such as folded text in microseconds. */
#pragma once

#include "report/report.h"

/* Sets `comparison->least_worth`. Gives the worth if it was estimated from the two sides, or 0. */
double estimate_sample_worth(struct comparison *comparison, const bool lacks_counts[2]);
/* Gives no path less variance than samples of that worth would have. */
void apply_sample_worth(const struct comparison *comparison, struct view *view);
