#include "profile/coarsen.h"

#include <string.h>

#include "base/clock.h"
#include "model/budget.h"
#include "profile/merge.h"
#include "profile/quality.h"

#define FINEST_STEP (100 * MILLISECOND)
#define ID_LABELS (1U << LABEL_PID | 1U << LABEL_TID | 1U << LABEL_CPU)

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

static void note_loss(struct profile *profile, const char *loss)
{
	AUTO_FREE char *note = format_text(
		"%s, to keep within the daemon's memory: select less, or " RAISE_THE_CEILING, loss);

	profile_add_note(profile, note);
}

void profile_note_given_up_stacks(struct profile *profile)
{
	note_loss(profile, "the rarest stacks count as [over budget]");
}

static bool give_up_stacks(struct profile *profile, double fraction)
{
	AUTO_FREE bool *goes = choose_lightest(profile, fraction);

	if (!goes)
		return false;

	uint32_t marker = profile_add_marker(profile, GAP_OVER_BUDGET);
	uint32_t over_budget = profile_add_stack(profile, &marker, 1);
	for (size_t i = 0; i < profile->rows.count; i++)
		if (goes[profile->rows.items[i].stack])
			profile->rows.items[i].stack = over_budget;
	profile_note_given_up_stacks(profile);
	return true;
}

static bool has_times(const struct profile *profile)
{
	for (size_t i = 0; i < profile->rows.count; i++)
		if (profile->rows.items[i].time)
			return true;
	return false;
}

static bool round_times(struct profile *profile)
{
	if (!has_times(profile) || profile->info.resolution >= HOUR)
		return false;
	profile_sum_rows(profile, MAX(10 * profile->info.resolution, FINEST_STEP));
	note_loss(profile, "times were rounded");
	return true;
}

/* Only of rows that have no stack left to show. `labels` are bits by enum label. */
static bool give_up_labels(struct profile *profile, uint32_t labels)
{
	bool has_changed = false;

	for (size_t i = 0; i < profile->rows.count; i++) {
		struct row *row = &profile->rows.items[i];
		if (!stack_is_lost(profile, row->stack))
			continue;
		struct labels kept = *profile_labels(profile, row->labels);
		for (int label = 0; label < LABEL_COUNT; label++)
			if (labels & 1U << label)
				kept.value[label] = 0;
		uint32_t id = profile_add_labels(profile, &kept);
		has_changed |= id != row->labels;
		row->labels = id;
	}
	if (has_changed)
		note_loss(profile, "samples that are [over budget] lost some of their labels");
	return has_changed;
}

/* Sums the rows that have become equal, and leaves behind the entries that no row uses. */
static void compact(struct profile *profile)
{
	struct profile_info info = profile->info;

	profile_sum_rows(profile, has_times(profile) ? 1 : 0);
	profile->info = info;

	AUTO(profile_destroy) struct profile *other = profile_copy(profile);
	struct profile old = *profile;
	*profile = *other;
	*other = old;
}

static bool is_mostly_lost(const struct profile *profile)
{
	size_t lost = 0;

	for (size_t i = 0; i < profile->rows.count; i++)
		lost += stack_is_lost(profile, profile->rows.items[i].stack);
	return lost > profile->rows.count / 2;
}

static bool give_up_something(struct profile *profile, double fraction)
{
	size_t rows = profile->rows.count * sizeof(struct row);
	size_t labels = intern_memory(&profile->label_sets);
	size_t stacks = intern_memory(&profile->stacks) + intern_memory(&profile->frames) +
	                intern_memory(&profile->strings);

	if (rows + labels > stacks &&
	    (give_up_labels(profile, ID_LABELS) || (rows > stacks && round_times(profile))))
		return true;
	if (labels > stacks && is_mostly_lost(profile) && give_up_labels(profile, UINT32_MAX))
		return true;
	return give_up_stacks(profile, fraction) || round_times(profile) ||
	       give_up_labels(profile, UINT32_MAX);
}

bool profile_coarsen(struct profile *profile, double fraction)
{
	if (!give_up_something(profile, fraction))
		return false;
	compact(profile);
	return true;
}

bool profile_fit(struct profile *profile, size_t bytes)
{
	bool has_lost = false;

	while (profile_memory(profile) > bytes &&
	       profile_coarsen(profile, 0.9 * bytes / profile_memory(profile)))
		has_lost = true;
	return has_lost;
}

bool profile_was_coarsened(const struct profile *profile)
{
	for (size_t i = 0; i < profile->notes.count; i++)
		if (strstr(profile_string(profile, profile->notes.items[i]), RAISE_THE_CEILING))
			return true;
	return false;
}
