/* A dictionary shares the frames that stacks start with, so its stacks can be far larger than it.
 */
#include "model/budget.h"
#include "profile/coarsen.h"
#include "store/answer.h"

void answer_ration(struct answer *answer)
{
	/* A summed answer may pass its ceiling twice over, and is then copied to be thinned. */
	size_t most = budget_answer_slot() / (answer->query.keep_times ? 4 : 8);

	answer->is_rationed = budget_ceiling() && most < 4 * answer->query.max_bytes;
	answer->query.max_bytes = MIN(answer->query.max_bytes, most);
}

static uint32_t copy_within(struct answer *answer, struct pair site, size_t bytes)
{
	struct profile *profile = answer->profile;

	if (site_is_lost(site) || answer->query.omit_stacks || profile_memory(profile) < bytes)
		return source_copy_stack(&answer->source, site);
	if (!answer->over_budget) {
		uint32_t marker = profile_add_marker(profile, GAP_OVER_BUDGET);
		answer->over_budget = profile_add_stack(profile, &marker, 1);
		profile_note_given_up_stacks(profile);
	}
	return answer->over_budget;
}

uint32_t answer_copy_stack(struct answer *answer, struct pair site)
{
	size_t ceiling = answer->query.max_bytes;

	if (!answer->is_rationed)
		return source_copy_stack(&answer->source, site);
	/* An answer with times is never thinned, so half of it is left for the rows. */
	return copy_within(answer, site, answer->query.keep_times ? ceiling / 2 : 2 * ceiling);
}

static int heaviest_first(const void *left, const void *right, void *context)
{
	const struct tally *tallies = context;

	return COMPARE(tallies[*(const uint32_t *)right].weight,
	               tallies[*(const uint32_t *)left].weight);
}

void answer_copy_heaviest(struct answer *answer, uint32_t *sites, size_t count)
{
	struct source *source = &answer->source;
	size_t ceiling = answer->query.max_bytes;
	/* Each dictionary gets some room, or a range's later part would have no stacks. */
	size_t limit = answer->query.keep_times
	                       ? ceiling / 2
	                       : MIN(profile_memory(answer->profile), ceiling * 3 / 2) + ceiling;

	qsort_r(sites, count, sizeof(*sites), heaviest_first, source->tallies);
	for (size_t i = 0; i < count; i++)
		source->stacks[sites[i]] =
			copy_within(answer, source->dictionary->sites.items[sites[i]], limit);
}
