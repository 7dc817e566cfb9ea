#include "server/capture_memory.h"

#include <utlist.h>

#include "model/budget.h"
#include "server/captures.h"
#include "store/admission.h"

/* Of their share of max_memory, half is for captures and half for profiles that wait. */
#define HALF_OF_SHARE (budget_share(SHARE_CAPTURES) / 2)
#define SMALLEST_PROFILE (16 * KIB)

static size_t memory_in_use(const struct capture *all)
{
	const struct capture *capture;
	size_t total = 0;

	DL_FOREACH(all, capture) {
		total += capture->gathered.profile ? accumulator_memory(&capture->gathered) : 0;
		total += capture->near_names ? profile_memory(capture->near_names) : 0;
	}
	return total;
}

/* The largest gives way, so that a small capture is never downsampled for another. */
static bool downsample_largest(struct capture *all)
{
	struct capture *capture;
	struct capture *largest = NULL;
	size_t most = SMALLEST_PROFILE;

	DL_FOREACH(all, capture) {
		size_t size =
			capture->gathered.profile ? profile_memory(capture->gathered.profile) : 0;
		largest = size > most ? capture : largest;
		most = MAX(most, size);
	}
	if (!largest || !accumulator_fit(&largest->gathered, MIN(most * 2 / 3, HALF_OF_SHARE)))
		return false;
	memory_limit_counts.captures_downsampled += !largest->was_downsampled;
	largest->was_downsampled = true;
	return true;
}

static bool is_over_share(const struct capture *all)
{
	return budget_ceiling() && memory_in_use(all) > HALF_OF_SHARE;
}

void capture_memory_fit(struct capture *all)
{
	struct capture *capture;

	/* Near names are only a hint, so they go before any sample does. */
	DL_FOREACH(all, capture)
		if (capture->near_names && is_over_share(all))
			profile_destroy(TAKE(capture->near_names));
	while (is_over_share(all) && downsample_largest(all))
		continue;
}

size_t capture_memory_room(size_t held)
{
	return MAX(HALF_OF_SHARE - MIN(held, HALF_OF_SHARE), SMALLEST_PROFILE);
}
