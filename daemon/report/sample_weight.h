/* The weight of one sample where a profile has only sums, such as folded text in microseconds. */
#pragma once

#include "report/report.h"

/* Sets `comparison->least_weight`. Gives the weight if it was estimated, or 0. */
double estimate_sample_weight(struct comparison *comparison, const bool lacks_counts[2]);
/* Gives no path less variance than samples of that weight would have. */
void apply_sample_weight(const struct comparison *comparison, struct view *view);
