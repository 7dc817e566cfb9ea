#include "profile/downsample.h"

#include "model/budget.h"
#include "profile/merge.h"
#include "profile/quality.h"

#define ID_LABELS (1U << LABEL_PID | 1U << LABEL_TID | 1U << LABEL_CPU | 1U << LABEL_ANCESTORS)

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

/* Flags the stacks to drop; NULL if none can go. Lost samples stay, to keep their gap reason. */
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
	profile_format_note(
		profile,
		"%s, to keep within the daemon's memory: select less, or " RAISE_THE_CEILING, loss);
	profile->info.is_downsampled = true;
}

void profile_note_dropped_stacks(struct profile *profile)
{
	note_loss(profile, "the rarest stacks count as [over budget]");
}

uint32_t profile_over_budget_stack(struct profile *profile)
{
	uint32_t marker = profile_add_marker(profile, GAP_OVER_BUDGET);

	return profile_add_stack(profile, &marker, 1);
}

bool profile_drop_stacks(struct profile *profile, double fraction)
{
	AUTO_FREE bool *goes = choose_lightest(profile, fraction);

	if (!goes)
		return false;

	uint32_t over_budget = profile_over_budget_stack(profile);
	for (size_t i = 0; i < profile->rows.count; i++)
		if (goes[profile->rows.items[i].stack])
			profile->rows.items[i].stack = over_budget;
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

/* Affects only rows whose stack was lost or dropped. `labels` are bits by enum label. */
static bool drop_labels(struct profile *profile, uint32_t labels)
{
	bool has_changed = false;

	for (size_t i = 0; i < profile->rows.count; i++) {
		struct row *row = &profile->rows.items[i];
		if (!stack_is_lost(profile, row->stack))
			continue;
		struct labels kept = labels_only(profile_labels(profile, row->labels), ~labels);
		uint32_t id = profile_add_labels(profile, &kept);
		has_changed |= id != row->labels;
		row->labels = id;
	}
	if (has_changed)
		note_loss(profile, "samples that are [over budget] lost some of their labels");
	return has_changed;
}

void profile_compact(struct profile *profile)
{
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

static bool drop_detail(struct profile *profile, double fraction)
{
	size_t rows = profile->rows.count * sizeof(struct row);
	size_t labels = intern_memory(&profile->label_sets);
	size_t stacks = intern_memory(&profile->stacks) + intern_memory(&profile->frames) +
	                intern_memory(&profile->strings);

	if (profile->attributes.size) {
		/* profile_downsample() drops the attributes when it sums the rows. */
		note_loss(profile, "samples lost their own labels and trace ids");
		return true;
	}
	if (rows + labels > stacks &&
	    (drop_labels(profile, ID_LABELS) || (rows > stacks && round_times(profile))))
		return true;
	if (labels > stacks && is_mostly_lost(profile) && drop_labels(profile, UINT32_MAX))
		return true;
	if (!profile_drop_stacks(profile, fraction))
		return round_times(profile) || drop_labels(profile, UINT32_MAX);
	profile_note_dropped_stacks(profile);
	return true;
}

bool profile_downsample(struct profile *profile, double fraction)
{
	if (!drop_detail(profile, fraction))
		return false;

	int64_t resolution = profile->info.resolution;
	profile_sum_rows(profile, has_times(profile) ? 1 : 0);
	profile->info.resolution = resolution;
	profile_compact(profile);
	return true;
}

bool profile_fit(struct profile *profile, size_t bytes)
{
	bool has_lost = false;

	while (profile_memory(profile) > bytes &&
	       profile_downsample(profile, 0.9 * bytes / profile_memory(profile)))
		has_lost = true;
	return has_lost;
}
