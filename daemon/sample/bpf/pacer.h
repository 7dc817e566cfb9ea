/*
 * Picks events in proportion to their size (bytes, nanoseconds or just 1), at a bounded rate and
 * without bias. Sizes are laid end to end and cut into strata of one period, each with one random
 * point; the event that covers a point stands for the whole stratum. The period follows the load
 * alone, never the random points, so a quiet program is recorded in full. This compiles on either
 * side.
 */
#pragma once

#include "sample/bpf/shared.h"

#define STRATA_PER_EPOCH 100
#define LONGEST_PERIOD (1ULL << 40)
/* The period is scaled in fixed point, and grows at most fourfold at a time. */
#define PERIOD_STEPS 1024
#define FASTEST_GROWTH 4

struct pacer {
	__u64 period;
	__u64 position, point; /* Within the current stratum. */
	__u64 strata; /* Passed in this epoch. An event of a period or more counts as one. */
	__u64 epoch_start, epoch_length;
};

SHARED_FUNCTION void pacer_draw_point(struct pacer *pacer, __u64 now)
{
	pacer->point = mix(mix(now, pacer->point), pacer->strata) % pacer->period;
}

/* True of a zeroed pacer too. */
SHARED_FUNCTION bool pacer_needs_tuning(const struct pacer *pacer, __u64 now)
{
	return pacer->strata >= STRATA_PER_EPOCH ||
	       now - pacer->epoch_start >= 2 * pacer->epoch_length;
}

/* Aims at a sample every `interval` nanoseconds. */
SHARED_FUNCTION void pacer_tune(struct pacer *pacer, __u64 now, __u64 interval, __u64 shortest)
{
	__u64 length = STRATA_PER_EPOCH * interval;
	__u64 elapsed = now - pacer->epoch_start + 1;
	__u64 halvings = elapsed / (2 * length);
	__u64 steps = PERIOD_STEPS * length / elapsed;
	__u64 period = pacer->period;

	if (steps > FASTEST_GROWTH * PERIOD_STEPS)
		steps = FASTEST_GROWTH * PERIOD_STEPS;
	if (pacer->strata >= STRATA_PER_EPOCH && !halvings)
		period = period * steps / PERIOD_STEPS;
	else
		period = halvings < 64 ? period >> halvings : 0;
	period = period < shortest ? shortest : period;
	*pacer = (struct pacer){.period = period > LONGEST_PERIOD ? LONGEST_PERIOD : period,
	                        .point = pacer->point,
	                        .epoch_start = now,
	                        .epoch_length = length};
	pacer_draw_point(pacer, now);
}

/* The weight of the event's sample, or 0 if it gets none. On average that is its size. */
SHARED_FUNCTION __u64 pacer_weigh(struct pacer *pacer, __u64 size, __u64 now)
{
	if (size >= pacer->period) {
		pacer->strata++;
		return size;
	}

	__u64 hits = pacer->point - pacer->position < size;
	pacer->position += size;
	if (pacer->position >= pacer->period) {
		pacer->position -= pacer->period;
		pacer->strata++;
		pacer_draw_point(pacer, now);
		hits += pacer->point < pacer->position;
	}
	return hits * pacer->period;
}
