/*
 * Picks events in proportion to their size (bytes, nanoseconds or just 1), at a bounded rate and
 * without bias. Sizes are laid end to end and cut into strata of one period, each with one random
 * point; the event that covers a point stands for the whole stratum. The period follows the load
 * alone, never the random points, so a quiet program is recorded in full. This compiles for BPF and
 * the collector.
 */
#pragma once

#include "sample/bpf/shared.h"

#define STRATA_PER_EPOCH 100
#define LONGEST_PERIOD (1ULL << 40)
/* The period is scaled in fixed point, and grows at most fourfold at a time. */
#define PERIOD_STEPS 1024
#define FASTEST_GROWTH 4

struct event_sampler {
	__u64 period;
	__u64 position, point; /* Within the current stratum. */
	__u64 strata; /* Passed in this epoch. An event of a period or more counts as one. */
	__u64 epoch_start, epoch_length, epoch_strata;
};

SHARED_FUNCTION void event_sampler_draw_point(struct event_sampler *sampler, __u64 now)
{
	sampler->point = mix(mix(now, sampler->point), sampler->strata) % sampler->period;
}

/* Also true for a zeroed sampler, so none needs initialising. */
SHARED_FUNCTION bool event_sampler_needs_tuning(const struct event_sampler *sampler, __u64 now)
{
	return sampler->strata >= sampler->epoch_strata ||
	       now - sampler->epoch_start >= 2 * sampler->epoch_length;
}

/*
 * Aims at a sample every `interval` nanoseconds. A sudden load gets a few epochs of samples before
 * the period has caught up, so `strata` sets the size of that burst.
 */
SHARED_FUNCTION void event_sampler_tune_by(struct event_sampler *sampler, __u64 now, __u64 interval,
                                           __u64 shortest, __u64 strata)
{
	__u64 length = strata * interval;
	__u64 elapsed = now - sampler->epoch_start + 1;
	__u64 halvings = elapsed / (2 * length);
	__u64 steps = PERIOD_STEPS * length / elapsed;
	__u64 period = sampler->period;

	if (steps > FASTEST_GROWTH * PERIOD_STEPS)
		steps = FASTEST_GROWTH * PERIOD_STEPS;
	if (sampler->strata >= strata && !halvings)
		period = period * steps / PERIOD_STEPS;
	else
		period = halvings < 64 ? period >> halvings : 0;
	period = period < shortest ? shortest : period;
	*sampler =
		(struct event_sampler){.period = period > LONGEST_PERIOD ? LONGEST_PERIOD : period,
	                               .point = sampler->point,
	                               .epoch_start = now,
	                               .epoch_length = length,
	                               .epoch_strata = strata};
	event_sampler_draw_point(sampler, now);
}

SHARED_FUNCTION void event_sampler_tune(struct event_sampler *sampler, __u64 now, __u64 interval,
                                        __u64 shortest)
{
	event_sampler_tune_by(sampler, now, interval, shortest, STRATA_PER_EPOCH);
}

/* The weight of the event's sample, or 0 if it gets none. On average that is its size. */
SHARED_FUNCTION __u64 event_sampler_weigh(struct event_sampler *sampler, __u64 size, __u64 now)
{
	if (size >= sampler->period) {
		sampler->strata++;
		return size;
	}

	__u64 hits = sampler->point - sampler->position < size;
	sampler->position += size;
	if (sampler->position >= sampler->period) {
		sampler->position -= sampler->period;
		sampler->strata++;
		event_sampler_draw_point(sampler, now);
		hits += sampler->point < sampler->position;
	}
	return hits * sampler->period;
}

#define MILLION 1000000

/*
 * Samples by count and by size at once. A picked event is weighted by the inverse of the sum of its
 * two probabilities, which is unbiased in both. Gives the number of events that it stands for, in
 * millionths, or 0.
 */
SHARED_FUNCTION __u64 event_samplers_weigh_together(struct event_sampler *by_count,
                                                    struct event_sampler *by_size, __u64 size,
                                                    __u64 now)
{
	__u64 hits = event_sampler_weigh(by_count, 1, now) / by_count->period +
	             event_sampler_weigh(by_size, size, ~now) / by_size->period;

	if (by_count->period == 1 || size >= by_size->period)
		return MILLION;
	/* In units of 2^-40. Two shifts, since the size may have 40 bits itself. */
	__u64 chance = (1ULL << 40) / by_count->period + ((size << 24) / by_size->period << 16);
	return (hits * MILLION << 40) / chance;
}
