/* The weight of one sample where a profile has only sums, such as folded text in microseconds. */
#pragma once

#include "report/report.h"

/* Sets `comparison->least_weight`. Gives the weight if it was estimated, or 0. */
double estimate_sample_weight(struct comparison *comparison, const bool lacks_counts[2]);
/* Raises each path's variance to at least that of samples of weight `least_weight`. */
void apply_sample_weight(const struct comparison *comparison, struct view *view);
