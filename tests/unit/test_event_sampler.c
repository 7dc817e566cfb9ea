#include <math.h>

#include "base/clock.h"
#include "sample/bpf/event_sampler.h"
#include "unit.h"

#define INTERVAL MILLISECOND

struct run {
	struct event_sampler sampler;
	uint64_t now;
	uint64_t samples;
};

static uint64_t weigh(struct run *run, uint64_t size, uint64_t pause)
{
	run->now += pause;
	if (event_sampler_needs_tuning(&run->sampler, run->now))
		event_sampler_tune(&run->sampler, run->now, INTERVAL, 1);

	uint64_t weight = event_sampler_weigh(&run->sampler, size, run->now);
	run->samples += weight > 0;
	return weight;
}

/* The sizes add up to a power of two, with which a fixed step would fall into line. */
START_TEST(a_repeating_pattern_is_weighed_without_bias)
{
	const uint64_t sizes[] = {128, 896, 3072, 4096};
	const int rounds = 5000000;
	struct run run = {.now = SECOND};
	double weights[4] = {0};

	for (int round = 0; round < rounds; round++)
		for (int site = 0; site < 4; site++)
			weights[site] += weigh(&run, sizes[site], 5 * MICROSECOND);
	for (int site = 0; site < 4; site++) {
		double expected_samples = (double)run.samples * sizes[site] / 8192;
		ck_assert_double_eq_tol(weights[site] / rounds / sizes[site], 1,
		                        4 / sqrt(expected_samples));
	}
	ck_assert_double_eq_tol(run.samples, (double)(run.now - SECOND) / INTERVAL, 5000);
}
END_TEST

START_TEST(a_burst_is_thinned_and_keeps_its_total)
{
	struct run run = {.now = SECOND};
	double total = 0;

	for (int i = 0; i < 1000000; i++)
		total += weigh(&run, 1000, 100);
	ck_assert_uint_lt(run.samples, 1500);
	ck_assert_double_eq_tol(total, 1e9, 2e7);
}
END_TEST

START_TEST(a_quiet_program_is_recorded_in_full_even_after_a_burst)
{
	struct run run = {.now = SECOND};

	for (int i = 0; i < 1000000; i++)
		weigh(&run, 1000, 100);
	run.now += 10 * SECOND;
	for (int i = 1; i < 1000; i++)
		ck_assert_uint_eq(weigh(&run, i, 3 * MILLISECOND), i);
}
END_TEST

START_TEST(one_huge_event_does_not_coarsen_the_rest)
{
	struct run run = {.now = SECOND};

	ck_assert_uint_eq(weigh(&run, 1ULL << 45, SECOND), 1ULL << 45);
	ck_assert_uint_eq(weigh(&run, 8, MICROSECOND), 8);
}
END_TEST

UNIT_SUITE("event_sampler", a_repeating_pattern_is_weighed_without_bias,
           a_burst_is_thinned_and_keeps_its_total,
           a_quiet_program_is_recorded_in_full_even_after_a_burst,
           one_huge_event_does_not_coarsen_the_rest)
