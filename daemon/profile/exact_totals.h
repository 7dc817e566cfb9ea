/* For types with `has_bins`, whose totals count exactly the events that the rows sample. */
#pragma once

#include "profile/profile.h"

struct exact_counts profile_sum_totals(const struct profile *profile);
/* Scales the rows, so that their weights add up to what the kernel counted. */
void profile_scale_to_totals(struct profile *profile);
