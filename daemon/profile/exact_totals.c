#include "profile/exact_totals.h"

struct exact_counts profile_sum_totals(const struct profile *profile)
{
	struct exact_counts sum = {0};

	for (size_t i = 0; i < profile->totals.count; i++)
		if (!total_is_mark(&profile->totals.items[i]))
			exact_counts_add(&sum, &profile->totals.items[i].counts);
	return sum;
}

void profile_scale_to_totals(struct profile *profile)
{
	double counted = profile_sum_totals(profile).time;
	double sampled = 0;

	/*
	 * No scaling if samples were lost host-wide: the totals may include them, and the other
	 * rows must not be inflated to make up for that.
	 */
	for (size_t i = 0; i < profile->rows.count; i++)
		sampled += profile->rows.items[i].weight;
	if (profile->losses.count || sampled <= 0 || counted <= 0)
		return;
	for (size_t i = 0; i < profile->rows.count; i++) {
		profile->rows.items[i].weight *= counted / sampled;
		profile->rows.items[i].count *= counted / sampled;
	}
}
