#include "profile/coarsen.h"

#include "profile/merge.h"
#include "profile/quality.h"

struct ranked_stack {
	double weight;
	uint32_t id;
	bool is_used;
};

static int heaviest_first(const void *left_untyped, const void *right_untyped)
{
	const struct ranked_stack *left = left_untyped;
	const struct ranked_stack *right = right_untyped;

	return COMPARE(right->is_used, left->is_used) ?: COMPARE(right->weight, left->weight);
}

/* A flag for each stack, or NULL if none can go. A lost sample keeps its own reason. */
static bool *choose_lightest(const struct profile *profile, double fraction)
{
	AUTO_FREE struct ranked_stack *ranked = allocate(profile->stacks.count, sizeof(*ranked));
	size_t used = 0;

	for (size_t i = 0; i < profile->rows.count; i++) {
		const struct row *row = &profile->rows.items[i];
		struct ranked_stack *stack = &ranked[row->stack];
		if (stack_is_lost(profile, row->stack))
			continue;
		used += !stack->is_used;
		*stack = (struct ranked_stack){stack->weight + row->weight, row->stack, true};
	}
	if (used == 0)
		return NULL;
	sort_array(ranked, profile->stacks.count, sizeof(*ranked), heaviest_first);

	bool *goes = allocate(profile->stacks.count, sizeof(*goes));
	for (size_t rank = MIN((size_t)(used * fraction), used - 1); rank < used; rank++)
		goes[ranked[rank].id] = true;
	return goes;
}

bool profile_coarsen(struct profile **profile, double fraction)
{
	AUTO_FREE bool *goes = choose_lightest(*profile, fraction);
	struct error error;

	if (!goes)
		return false;

	AUTO(profile_destroy) struct profile *old = *profile;
	uint32_t marker = profile_add_marker(old, FLAW_OVER_BUDGET);
	uint32_t over_budget = profile_add_stack(old, &marker, 1);
	for (size_t i = 0; i < old->rows.count; i++)
		if (goes[old->rows.items[i].stack])
			old->rows.items[i].stack = over_budget;
	*profile = profile_create_like(old);
	profile_merge(*profile, old, &error);
	return true;
}
