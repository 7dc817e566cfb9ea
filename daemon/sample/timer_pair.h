/*
 * A sampling timer that cannot stay in step with a periodic load. It is two cpu-clock events, one a
 * little faster than the stated rate and one as much slower, which take turns of random length.
 *
 * Retuning one event would not do. PERF_EVENT_IOC_PERIOD restarts the period, which loses samples
 * and leaves a blind spot after each wake-up of the collector. A disabled event keeps what is left
 * of its period, so every nanosecond counts towards a tick of one or the other.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum timer_speed {
	TIMER_FAST,
	TIMER_SLOW,
	TIMER_SPEEDS
};

/* Whose turn it is, on all CPUs. Both get equal time, so the mean rate is the stated one. */
struct timer_turns {
	enum timer_speed running;
	int64_t since, until;
	int64_t fast_lead; /* How much longer the fast event has run than the slow one. */
};

/* 64 random bits, not fit for secrets. */
uint64_t timer_random(void);

/* The two events' own periods. They keep the last bit of `period`: see timer_period(). */
void timer_pair_periods(uint64_t period, uint64_t random, uint64_t ret[TIMER_SPEEDS]);

struct timer_turns timer_turns_start(int64_t now, uint64_t random);
/* Call whenever the collector is awake. True if the other event is to run from now on. */
bool timer_turns_advance(struct timer_turns *turns, int64_t now, uint64_t random);
/* To add to the collector's sleeps, so that turns begin at any phase of the history's period. */
int64_t timer_sleep_jitter(uint64_t random);
