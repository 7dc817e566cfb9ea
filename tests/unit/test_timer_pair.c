/* The kernel is modelled here, for runs of minutes. test_periodic_loads.py has the real one. */
#include <math.h>

#include "base/clock.h"
#include "base/memory.h"
#include "sample/bpf/shared.h"
#include "sample/timer_pair.h"
#include "unit.h"

#define BINS 8
#define RUN (10 * MINUTE)

enum wakeup {
	BUSY_HOST,
	QUIET_HOST,
	FULL_RING, /* Right after a tick. */
	WAKEUP_KINDS
};

static const int rates[] = {1, 9, 49, 99, 100, 999};

struct phases {
	double bins[BINS], total;
};

static void count_phase(struct phases *phases, int64_t time, int64_t load_period)
{
	phases->bins[time % load_period * BINS / load_period]++;
	phases->total++;
}

static void assert_even(const struct phases *phases, double tolerance)
{
	for (int bin = 0; bin < BINS; bin++)
		ck_assert_double_eq_tol(phases->bins[bin] / phases->total, 1.0 / BINS, tolerance);
}

static uint64_t draw(uint64_t *state)
{
	return mix(mix(0, ++*state), 0);
}

/* Also checks at each wake-up that the count of ticks has kept up with the clock. */
static struct phases run_pair(int rate, const uint64_t periods[TIMER_SPEEDS], enum wakeup wakeup,
                              int64_t load_period)
{
	uint64_t seed = rate;
	int64_t left[TIMER_SPEEDS] = {periods[TIMER_FAST], periods[TIMER_SLOW]};
	struct timer_turns turns = timer_turns_start(0, draw(&seed));
	double offset = (double)SECOND / periods[TIMER_FAST] - rate;
	struct phases phases = {0};

	for (int64_t now = 0; now < RUN;) {
		int64_t period = periods[turns.running], tick = now + left[turns.running];
		now = wakeup == FULL_RING ? tick + rate / 4 * period + 50 * MICROSECOND
		                          : now + (wakeup == QUIET_HOST ? 4 : 1) * SECOND +
		                                    timer_sleep_jitter(draw(&seed));
		for (; tick <= now; tick += period)
			count_phase(&phases, tick, load_period);
		left[turns.running] = tick - now;
		timer_turns_advance(&turns, now, draw(&seed));
		ck_assert_double_eq_tol(phases.total, (double)rate * now / SECOND,
		                        2 + 5.1 * offset);
	}
	return phases;
}

START_TEST(ticks_meet_every_phase_of_any_load_at_the_stated_rate)
{
	for (size_t i = 0; i < ARRAY_LENGTH(rates); i++) {
		uint64_t periods[TIMER_SPEEDS];
		timer_pair_periods(SECOND / rates[i], mix(i, 1), periods);
		const int64_t loads[] = {MILLISECOND,
		                         10 * MILLISECOND,
		                         100 * MILLISECOND,
		                         SECOND,
		                         SECOND / 49,
		                         SECOND / rates[i],
		                         periods[TIMER_FAST],
		                         periods[TIMER_SLOW],
		                         periods[TIMER_FAST] / 2};
		for (size_t load = 0; load < ARRAY_LENGTH(loads); load++) {
			for (int wakeup = 0; wakeup < WAKEUP_KINDS; wakeup++) {
				struct phases phases =
					run_pair(rates[i], periods, wakeup, loads[load]);
				/* In step, one bin would have half of the ticks or all. */
				assert_even(&phases, 0.1);
			}
		}
	}
}
END_TEST

/* Else a turn's ticks all fall in one part of the load, and a short profile is far off. */
START_TEST(a_second_s_ticks_drift_through_a_fifth_of_any_usual_load)
{
	const int loads[] = {49, 50, 97, 99, 100};

	for (uint64_t seed = 0; seed < 1000;) {
		uint64_t periods[TIMER_SPEEDS];
		timer_pair_periods(SECOND / 49, draw(&seed), periods);
		for (int speed = 0; speed < TIMER_SPEEDS; speed++) {
			double rate = (double)SECOND / periods[speed];
			for (size_t i = 0; i < ARRAY_LENGTH(loads); i++)
				ck_assert_double_gt(fabs(remainder(loads[i], rate)), 0.2);
		}
	}
}
END_TEST

START_TEST(a_long_stop_does_not_hold_up_the_turns)
{
	struct timer_turns turns = timer_turns_start(0, 0);
	uint64_t seed = 0;
	int64_t now = HOUR;

	ck_assert(timer_turns_advance(&turns, now, draw(&seed)));
	while (!timer_turns_advance(&turns, now += SECOND, draw(&seed)))
		ck_assert_int_lt(now, HOUR + 10 * SECOND);
}
END_TEST

START_TEST(a_slower_capture_takes_every_tick_of_its_period_equally_often)
{
	AUTO_FREE struct control *control = NEW(struct control);
	const int64_t tick = 1250 * MICROSECOND;

	for (int share = BINS; share > 0; share /= 2) {
		struct credits credits = {0};
		struct phases phases = {0};
		control->periods[1] = share * tick;
		for (int64_t time = 0; time < 100 * SECOND; time += tick)
			if (streams_due(control, &credits, 2, tick))
				count_phase(&phases, time, BINS * tick);
		ck_assert_double_eq(phases.total, 100.0 * SECOND / (share * tick));
		assert_even(&phases, 0.02);
	}
}
END_TEST

START_TEST(a_capture_inherits_no_credit_from_the_one_before)
{
	AUTO_FREE struct control *control = NEW(struct control);
	struct credits credits = {0};

	for (int round = 1; round < 50; round++) {
		control->salts[1]++;
		control->periods[1] = SECOND;
		for (int tick = 0; tick < 37 * round; tick++)
			streams_due(control, &credits, 2, MILLISECOND);
		control->salts[1]++;
		control->periods[1] = 10 * MILLISECOND;
		int taken = 0;
		for (int tick = 0; tick < 100; tick++)
			taken += streams_due(control, &credits, 2, MILLISECOND) != 0;
		ck_assert_int_eq(taken, 10);
	}
}
END_TEST

UNIT_SUITE("timer_pair", ticks_meet_every_phase_of_any_load_at_the_stated_rate,
           a_second_s_ticks_drift_through_a_fifth_of_any_usual_load,
           a_long_stop_does_not_hold_up_the_turns,
           a_slower_capture_takes_every_tick_of_its_period_equally_often,
           a_capture_inherits_no_credit_from_the_one_before)
