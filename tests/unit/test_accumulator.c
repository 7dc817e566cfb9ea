#include "base/clock.h"
#include "profile/quality.h"
#include "server/accumulator.h"
#include "unit.h"

#define CEILING (64 * KIB)

static void add_sample(struct profile *batch, int64_t time, unsigned function, unsigned pid)
{
	AUTO_FREE char *name = format_text("function_%u", function);
	uint32_t frame =
		profile_add_frame(batch, &(struct frame){.name = profile_add_string(batch, name)});

	profile_add_row(batch,
	                (struct row){time, profile_add_stack(batch, &frame, 1),
	                             profile_add_labels(batch, &(struct labels){{pid}}), 1, 10});
}

/* One sample a millisecond, in batches that share a dictionary. Checks the ceiling and totals. */
static struct quality gather(struct accumulator *accumulator, unsigned samples, unsigned functions,
                             unsigned processes)
{
	static const struct selector everything;
	AUTO(profile_destroy) struct profile *batch = profile_create(PROFILE_CPU);
	struct quality quality = {0};
	double weight = 0;

	accumulator_init(accumulator, PROFILE_CPU, &everything, CEILING);
	for (unsigned i = 1; i <= samples; i++) {
		add_sample(batch, DAY + i * MILLISECOND, i % functions, 1 + i % processes);
		if (i % 100 == 0) {
			accumulator_add(accumulator, batch, &(struct id_list){0});
			batch->rows.count = 0;
		}
	}
	/* Tables grow by steps, so the last step may pass the ceiling. */
	ck_assert_uint_lt(profile_memory(accumulator->profile), CEILING * 3 / 2);
	for (size_t i = 0; i < accumulator->profile->rows.count; i++)
		weight += accumulator->profile->rows.items[i].weight;
	quality_add(&quality, accumulator->profile);
	ck_assert_double_eq(quality.samples + quality.lost, samples);
	ck_assert_double_eq(weight, 10.0 * samples);
	return quality;
}

#define AUTO_ACCUMULATOR __attribute__((cleanup(accumulator_deinit)))

START_TEST(a_small_capture_stays_exact)
{
	AUTO_ACCUMULATOR struct accumulator accumulator;

	ck_assert_double_eq(gather(&accumulator, 500, 5, 1).lost, 0);
	ck_assert_uint_eq(accumulator.profile->rows.count, 500);
	ck_assert_uint_eq(accumulator.profile->notes.count, 0);
}

START_TEST(a_long_capture_loses_only_its_exact_times)
{
	AUTO_ACCUMULATOR struct accumulator accumulator;

	ck_assert_double_eq(gather(&accumulator, 100000, 5, 1).lost, 0);
	ck_assert_int_eq(accumulator.profile->info.resolution, SECOND);
	ck_assert_uint_eq(accumulator.profile->notes.count, 1);
}

START_TEST(too_many_stacks_go_over_budget_while_known_ones_still_count)
{
	AUTO_ACCUMULATOR struct accumulator accumulator;
	struct quality quality = gather(&accumulator, 50000, 5000, 1);

	ck_assert_double_gt(quality.by_gap[GAP_OVER_BUDGET], 40000);
	ck_assert_double_eq(quality.samples, 10.0 * (accumulator.profile->stacks.count - 2));
}

START_TEST(too_many_pairs_of_stack_and_process_go_over_budget)
{
	AUTO_ACCUMULATOR struct accumulator accumulator;

	ck_assert_double_gt(gather(&accumulator, 50000, 61, 67).by_gap[GAP_OVER_BUDGET], 0);
}

START_TEST(unwanted_label_sets_are_reported_once_for_each_dictionary)
{
	struct selector selector = {.pids = {(uint32_t[]){7}, 1}};
	AUTO_ACCUMULATOR struct accumulator accumulator;
	struct id_list unwanted = {0};
	struct quality quality = {0};

	accumulator_init(&accumulator, PROFILE_CPU, &selector, CEILING);
	for (unsigned epoch = 0; epoch < 2; epoch++) {
		AUTO(profile_destroy) struct profile *batch = profile_create(PROFILE_CPU);
		add_sample(batch, DAY, 1, 7 + epoch);
		add_sample(batch, DAY, 2, 8 - epoch);
		uint32_t lost = profile_add_marker(batch, GAP_RING_FULL);
		profile_add_row(batch, (struct row){DAY, profile_add_stack(batch, &lost, 1), 0, 3});
		accumulator_add(&accumulator, batch, &unwanted);
		accumulator_add(&accumulator, batch, &unwanted);
		ck_assert_uint_eq(unwanted.count, epoch + 1);
		ck_assert_uint_eq(profile_labels(batch, unwanted.items[epoch])->value[LABEL_PID],
		                  8);
		accumulator_forget_dictionary(&accumulator);
	}
	quality_add(&quality, accumulator.profile);
	ck_assert_double_eq(quality.samples, 4);
	ck_assert_double_eq(quality.lost, 12);
	free(unwanted.items);
}

UNIT_SUITE("accumulator", a_small_capture_stays_exact, a_long_capture_loses_only_its_exact_times,
           too_many_stacks_go_over_budget_while_known_ones_still_count,
           too_many_pairs_of_stack_and_process_go_over_budget,
           unwanted_label_sets_are_reported_once_for_each_dictionary)
