/* Makes an answer that has passed its ceiling smaller, in ways that keep every total. */
#include "store/answer.h"

void omit_addresses(struct profile *names)
{
	for (uint32_t id = 1; id < names->frames.count; id++) {
		struct frame frame = *profile_frame(names, id);
		frame.address = frame.line = frame.generation = 0;
		profile_set_frame(names, id, &frame);
	}
}

/* Leaves behind the entries that no row uses, and merges those that have become equal. */
static void rebuild(struct profile **profile, const char *note)
{
	AUTO(profile_destroy) struct profile *old = *profile;

	*profile = profile_copy(old);
	profile_sum_rows(*profile, 0);
	profile_add_note(*profile, note);

	struct profile *new = *profile;
	new->rows.items = reallocate(new->rows.items, new->rows.count, sizeof(struct row));
	new->rows.capacity = new->rows.count;
}

void thin_by_address(struct profile **profile)
{
	omit_addresses(*profile);
	rebuild(profile, "this range has very many stacks, so addresses were left out: --lines "
	                 "needs a shorter one");
}

static int compare_weights(const void *left, const void *right)
{
	return COMPARE(((const struct row *)left)->weight, ((const struct row *)right)->weight);
}

void thin_by_weight(struct profile **profile)
{
	struct profile *old = *profile;
	uint32_t marker = profile_add_marker(old, GAP_OVER_BUDGET);
	uint32_t over_budget = profile_add_stack(old, &marker, 1);

	sort_array(old->rows.items, old->rows.count, sizeof(struct row), compare_weights);
	for (size_t i = 0; i < old->rows.count / 2; i++)
		old->rows.items[i].stack = over_budget;
	rebuild(profile, "this range has too many stacks for one answer, so the rarest count as "
	                 "[over budget]: ask for a shorter range or fewer processes");
}
