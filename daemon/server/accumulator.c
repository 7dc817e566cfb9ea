#include "server/accumulator.h"

#include <string.h>

#include "profile/downsample.h"
#include "profile/losses.h"
#include "profile/merge.h"

#define REJECTED UINT32_MAX

void accumulator_init(struct accumulator *accumulator, enum profile_type type,
                      const struct selector *selector, size_t ceiling)
{
	*accumulator = (struct accumulator){
		.profile = profile_create(type), .selector = selector, .ceiling = ceiling};
}

void accumulator_deinit(struct accumulator *accumulator)
{
	profile_destroy(accumulator->profile);
	free(accumulator->stacks.items);
	free(accumulator->label_sets.items);
}

void accumulator_forget_dictionary(struct accumulator *accumulator)
{
	accumulator->stacks.count = 0;
	accumulator->label_sets.count = 0;
}

size_t accumulator_memory(const struct accumulator *accumulator)
{
	return profile_memory(accumulator->profile) +
	       (accumulator->stacks.capacity + accumulator->label_sets.capacity) * sizeof(uint32_t);
}

bool accumulator_fit(struct accumulator *accumulator, size_t bytes)
{
	if (!profile_fit(accumulator->profile, bytes))
		return false;
	accumulator_forget_dictionary(accumulator);
	accumulator->drops_attributes = true;
	accumulator->step = MAX(accumulator->step, accumulator->profile->info.resolution);
	return true;
}

static void extend_map(struct id_list *map, size_t count)
{
	RESERVE(map->items, map->capacity, count);
	memset(map->items + map->count, 0, (count - map->count) * sizeof(*map->items));
	map->count = count;
}

/* The dictionary, and the rows with their attributes, have half of the ceiling each. */
static bool dictionary_is_full(const struct accumulator *accumulator)
{
	const struct profile *profile = accumulator->profile;

	return profile_memory(profile) - profile->rows.capacity * sizeof(struct row) -
	               profile->attributes.capacity >
	       accumulator->ceiling / 2;
}

static void drop_attributes(struct accumulator *accumulator)
{
	struct profile *profile = accumulator->profile;

	for (size_t i = 0; i < profile->rows.count; i++)
		profile->rows.items[i].attributes = 0;
	buffer_deinit(&profile->attributes);
	accumulator->drops_attributes = true;
	profile_add_note(profile,
	                 "labels and trace ids were dropped to keep the capture within its "
	                 "memory: select less, or raise max_memory in [capture]");
}

static void limit_rows(struct accumulator *accumulator)
{
	struct profile *profile = accumulator->profile;
	size_t most = accumulator->ceiling / 2 / sizeof(struct row);

	/* Once the rows are full they stop growing; summing per sample would stall the server. */
	if (profile->rows.count + profile->attributes.size / sizeof(struct row) < most ||
	    accumulator->rows_are_full)
		return;
	if (profile->attributes.size)
		drop_attributes(accumulator);
	if (profile->rows.count < most * 3 / 4)
		return;
	accumulator->step = accumulator->step ?: FINEST_STEP;
	profile_sum_rows(profile, accumulator->step);
	while (profile->rows.count > most * 3 / 4 && accumulator->step < DAY) {
		accumulator->step *= 10;
		profile_sum_rows(profile, accumulator->step);
	}
	accumulator->rows_are_full = profile->rows.count > most * 3 / 4;
	profile_add_note(profile, "times were rounded to keep the capture within its memory: raise "
	                          "max_memory in [capture] to keep them exact");
}

static uint32_t over_budget_stack(struct profile *profile)
{
	profile_add_note(profile, "the capture outgrew its memory, so some samples are [over "
	                          "budget]: select less, or raise max_memory in [capture]");
	return profile_over_budget_stack(profile);
}

static void keep_row(struct accumulator *accumulator, const struct profile *batch, struct row row)
{
	struct profile *profile = accumulator->profile;

	limit_rows(accumulator);
	accumulator->samples += row.count;
	if (accumulator->step)
		row.time -= row.time % accumulator->step;
	row.attributes = profile_add_attributes(
		profile, accumulator->drops_attributes ? "" : profile_attributes(batch, &row));
	if (accumulator->rows_are_full) {
		row.stack = over_budget_stack(profile);
		row.labels = 0;
	}

	struct row *last =
		profile->rows.count ? &profile->rows.items[profile->rows.count - 1] : NULL;
	if (accumulator->rows_are_full && last->stack == row.stack && !last->labels) {
		last->count += row.count;
		last->weight += row.weight;
	} else {
		profile_add_row(profile, row);
	}
}

static void add_row(struct accumulator *accumulator, struct copier *copier, struct row row)
{
	uint32_t *stack = &accumulator->stacks.items[row.stack];
	uint32_t *labels = &accumulator->label_sets.items[row.labels];

	if ((!*stack || !*labels) && !dictionary_is_full(accumulator)) {
		*stack = *stack ?: copier_stack(copier, row.stack) + 1;
		*labels = *labels ?: copier_labels(copier, row.labels) + 1;
	}
	row.stack = *stack && *labels ? *stack - 1 : over_budget_stack(accumulator->profile);
	row.labels = *labels ? *labels - 1 : 0;
	keep_row(accumulator, copier->from, row);
}

static bool is_wanted(struct accumulator *accumulator, const struct profile *batch, struct row row,
                      struct id_list *unwanted)
{
	uint32_t *labels = &accumulator->label_sets.items[row.labels];

	if (!*labels && !selector_matches(accumulator->selector, batch, row.labels)) {
		*labels = REJECTED;
		if (!selector_may_match_later(accumulator->selector,
		                              profile_labels(batch, row.labels)))
			VECTOR_PUSH(*unwanted, row.labels);
	}
	return *labels != REJECTED &&
	       selector_matches_own_labels(accumulator->selector, batch, &row);
}

static void add_loss(struct accumulator *accumulator, struct copier *copier, struct row row)
{
	enum selection selection =
		selector_classify(accumulator->selector, copier->from, row.labels, true);

	if (accumulator->losses == LOSSES_ARE_OWN ||
	    (selection == SELECTION_IN && accumulator->losses != LOSSES_ARE_HOST_WIDE)) {
		row.stack = copier_stack(copier, row.stack);
		row.labels = copier_labels(copier, row.labels);
		keep_row(accumulator, copier->from, row);
	} else {
		profile_set_row_aside(accumulator->profile, copier->from, row);
	}
}

void accumulator_add(struct accumulator *accumulator, const struct profile *batch,
                     struct id_list *unwanted)
{
	AUTO_COPIER struct copier copier = copier_between(accumulator->profile, batch);
	struct error error;

	if (profile_merge_info(accumulator->profile, batch, &error) < 0) {
		profile_add_note(accumulator->profile, error.message);
		return;
	}
	extend_map(&accumulator->stacks, batch->stacks.count);
	extend_map(&accumulator->label_sets, batch->label_sets.count);
	for (size_t i = 0; i < batch->rows.count; i++) {
		struct row row = batch->rows.items[i];
		if (row_is_ownerless(batch, &row))
			add_loss(accumulator, &copier, row);
		else if (is_wanted(accumulator, batch, row, unwanted))
			add_row(accumulator, &copier, row);
	}
	/* Totals need no limit here: the collector's and the kernel's tables bound their number. */
	for (size_t i = 0; i < batch->totals.count; i++) {
		const struct total *total = &batch->totals.items[i];
		bool is_own = accumulator->losses == LOSSES_ARE_OWN &&
		              !profile_labels(batch, total->labels)->value[LABEL_PID];
		if (is_own ||
		    profile_takes_total(accumulator->profile, accumulator->selector, batch, total))
			copier_total(&copier, *total);
	}
}
