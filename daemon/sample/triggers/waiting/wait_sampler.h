/*
 * Decides which waits are sampled. A wait that reaches the threshold is always taken, at its exact
 * length. Shorter ones add up, and the one that takes the sum past the threshold stands for that
 * much time. The threshold is about the stream's period. If that gives too many samples, it backs
 * off to a multiple of each thread's usual wait, so that unusually long ones are still all seen.
 */
#pragma once

#include "model/thread_state.h"
#include "sample/triggers/waiting/thread_times.h"

/* Samples a second on each CPU, as a multiple of the stream's rate, at which to back off. */
#define RATE_LIMIT_FACTOR 3
#define LOWEST_RATE_LIMIT 100
#define HIGHEST_BACKOFF 10
/* Less than this many periods of unsampled time is only the error of sampling. */
#define NOTABLE_PERIODS 3
#define ALL_COUNTED (~0ULL)

struct backoff {
	__u64 since;
	__u32 samples;
	__u32 level; /* The threshold is the usual wait times 2 to this power. */
};

struct cpu_state {
	__u64 generation;
	__u32 tid; /* Of the running task, as the kernel numbers it. */
	bool is_selected;
	struct credits ticks;
	struct backoff backoffs[SHARED_STREAMS];
};

DEFINE_MAP(cpu_states, PERCPU_ARRAY, 0, 1, __u32, struct cpu_state);

/* Bounds the index in a way that the verifier can see. */
static __always_inline __u64 stream_index(__u64 stream)
{
	barrier_var(stream);
	if (stream >= SHARED_STREAMS)
		stream = 0;
	barrier_var(stream);
	return stream;
}

static __always_inline __u64 lowest_stream(__u32 streams)
{
	return stream_index(__builtin_popcount((streams & -streams) - 1));
}

static __always_inline struct stream_times *
stream_times_of(const struct control *control, struct thread_times *times, __u64 stream)
{
	struct stream_times *state = &times->by_stream[stream];
	__u64 period = control->periods[stream];

	if (state->generation == control->generations[stream])
		return state;
	state->waits_counted = state->runs_counted = control->starts[stream];
	/* A random start avoids bias against threads that live for less than a period. */
	for (int part = 0; part < PART_RUNNING; part++)
		state->samplers[part] =
			(struct wait_sampler){bpf_get_prandom_u32() % (period | 1), period};
	state->samplers[PART_RUNNING] = (struct wait_sampler){};
	state->generation = control->generations[stream];
	return state;
}

static __always_inline bool is_snapshot(const struct control *control, __u64 stream)
{
	return WAIT_PARAMETERS(control->parameters[stream])->snapshot;
}

/* True for the first caller only. */
static __always_inline bool claim_snapshot(struct stream_times *state)
{
	return __sync_lock_test_and_set(&state->waits_counted, ALL_COUNTED) != ALL_COUNTED;
}

static __always_inline void update_backoff(const struct control *control, struct cpu_state *cpu,
                                           __u64 stream, __u64 now)
{
	struct backoff *backoff = &cpu->backoffs[stream];
	__u64 limit = greater(RATE_LIMIT_FACTOR * NANOSECONDS / (control->periods[stream] | 1),
	                      LOWEST_RATE_LIMIT);

	if (backoff->since < control->starts[stream])
		*backoff = (struct backoff){now};
	if (++backoff->samples > limit) {
		bool is_fast = now - backoff->since < NANOSECONDS;
		*backoff =
			(struct backoff){now, 0, lesser(backoff->level + is_fast, HIGHEST_BACKOFF)};
	} else if (now - backoff->since > 3 * NANOSECONDS) {
		*backoff = (struct backoff){now, 0, backoff->level / 2};
	}
}

static __always_inline __u64 next_threshold(const struct control *control,
                                            const struct cpu_state *cpu, __u64 stream, __u64 usual)
{
	const struct backoff *backoff = &cpu->backoffs[stream];
	bool is_widened = backoff->level && backoff->since >= control->starts[stream];
	__u64 threshold =
		greater(control->periods[stream] | 1, is_widened ? usual << backoff->level : 0);

	/*
	 * Randomly up to a quarter less, or a loop in step with it would show only one of its
	 * waits.
	 */
	return threshold - (threshold >> 10) * (bpf_get_prandom_u32() & 255);
}

static __always_inline bool is_counted(const struct control *control, __u64 stream, int part,
                                       __u64 length)
{
	const struct wait_parameters *waits = WAIT_PARAMETERS(control->parameters[stream]);

	if (!length || length < control->parameters[stream].min_block ||
	    (waits->max_block && length > waits->max_block))
		return false;
	return part == PART_BLOCKED || !(waits->unwanted_states >> STATE_RUNNABLE & 1 ||
	                                 control->of_type[PROFILE_LOCK] >> stream & 1);
}

/* How much of a part of a wait the stream counts, from `from` on. */
static __always_inline __u64 counted_length(const struct control *control, __u64 stream, int part,
                                            __u64 start, __u64 end, __u64 from)
{
	if (!is_counted(control, stream, part, end - start))
		return 0;
	return excess(lesser(end, control->ends[stream]), greater(start, from));
}

static __always_inline bool is_sample_due(const struct wait_sampler *sampler, __u64 length)
{
	return length && sampler->unsampled + length >= sampler->threshold;
}

/* Call it only if is_sample_due(). */
static __always_inline void make_due(struct wait_sampler *sampler, __u64 length, __u64 threshold)
{
	if (length >= sampler->threshold) {
		/*
		 * Do not lower the threshold below the unsampled time that built up under a higher
		 * one.
		 */
		sampler->due = length;
		sampler->threshold =
			sampler->unsampled < threshold ? threshold : sampler->threshold;
		return;
	}
	__u64 rest = sampler->unsampled + length - sampler->threshold;
	sampler->unsampled = rest % threshold;
	sampler->due = sampler->threshold + rest - sampler->unsampled;
	sampler->threshold = threshold;
}

static __always_inline void count_run(const struct control *control,
                                      const struct thread_times *times, struct stream_times *state,
                                      __u64 stream, __u64 until)
{
	until = lesser(until, control->ends[stream]);
	state->samplers[PART_RUNNING].unsampled +=
		excess(until, greater(times->resumed_at, state->runs_counted));
	state->runs_counted = greater(state->runs_counted, until);
}

/*
 * A tick weighs a period, moved a quarter of the way towards the thread's unsampled time. So stacks
 * get nearly equal weights, and the thread's total still follows its measured time.
 */
static __always_inline __u64 weigh_tick(struct wait_sampler *sampler, __u64 period)
{
	__s64 weight = (sampler->unsampled + 3 * (__s64)period) >> 2;

	if (weight < (__s64)(period / 4))
		weight = period / 4;
	sampler->unsampled -= weight;
	return weight;
}

/* Takes the unsampled time, if it is more than sampling error explains. */
static __always_inline __u64 take_unsampled(struct wait_sampler *sampler, __u64 period)
{
	__s64 unsampled = sampler->unsampled;

	if (unsampled < NOTABLE_PERIODS * (__s64)period)
		return 0;
	sampler->unsampled = 0;
	return unsampled;
}
