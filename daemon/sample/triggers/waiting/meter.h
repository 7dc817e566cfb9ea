/*
 * Decides which waits are sampled. One that is at least a gap long is always taken, at its exact
 * length. Shorter ones add up, and the one that completes a gap is taken for the whole gap. The gap
 * is about the stream's period, unless too many threads wait for that: then it widens to a multiple
 * of each thread's usual wait, so that its unusual ones are still all seen.
 */
#pragma once

#include "model/thread_state.h"
#include "sample/triggers/waiting/account.h"

#define NANOSECONDS 1000000000ULL
/* Samples a second on each CPU, as a multiple of the stream's rate, at which gaps widen. */
#define PACE_ALLOWANCE 3
#define SMALLEST_ALLOWANCE 100
#define HIGHEST_PACE_LEVEL 10
/* Less than this many periods of unsampled time is only the error of sampling. */
#define NOTABLE_PERIODS 3
#define SETTLED_FOR_GOOD (~0ULL)

struct pace {
	__u64 since;
	__u32 samples;
	__u32 level; /* Gaps are 2 to this power of the usual wait. */
};

struct cpu_state {
	__u64 generation;
	__u32 tid; /* Of the running task, as the kernel numbers it. */
	bool is_selected;
	struct credits ticks;
	struct pace paces[SHARED_STREAMS];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct cpu_state);
} cpu_states SEC(".maps");

/* For each stream, the highest level that its pace has reached. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, SHARED_STREAMS);
	__type(key, __u32);
	__type(value, __u32);
} peak_levels SEC(".maps");

/* Bounded where the verifier can see it. */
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

static __always_inline struct share *share_of(const struct control *control,
                                              struct account *account, __u64 stream)
{
	struct share *share = &account->shares[stream];
	__u64 period = control->periods[stream];

	if (share->generation == control->generations[stream])
		return share;
	share->waits_settled = share->runs_settled = control->starts[stream];
	/* A random start gives even a thread that lives less than a period its due chance. */
	for (int part = 0; part < PART_RUNNING; part++)
		share->meters[part] = (struct meter){bpf_get_prandom_u32() % (period | 1), period};
	share->meters[PART_RUNNING] = (struct meter){};
	share->generation = control->generations[stream];
	return share;
}

static __always_inline bool is_snapshot(const struct control *control, __u64 stream)
{
	return control->options[stream].flags & TRIGGER_SNAPSHOT;
}

/* True for the first caller only. */
static __always_inline bool claim_snapshot(struct share *share)
{
	return __sync_lock_test_and_set(&share->waits_settled, SETTLED_FOR_GOOD) !=
	       SETTLED_FOR_GOOD;
}

static __always_inline void count_in_pace(const struct control *control, struct cpu_state *cpu,
                                          __u64 stream, __u64 now)
{
	struct pace *pace = &cpu->paces[stream];
	__u64 allowance = greater(PACE_ALLOWANCE * NANOSECONDS / (control->periods[stream] | 1),
	                          SMALLEST_ALLOWANCE);

	if (pace->since < control->starts[stream])
		*pace = (struct pace){now};
	if (++pace->samples > allowance) {
		bool is_fast = now - pace->since < NANOSECONDS;
		*pace = (struct pace){now, 0, lesser(pace->level + is_fast, HIGHEST_PACE_LEVEL)};
		__u32 *peak = bpf_map_lookup_elem(&peak_levels, &(__u32){stream});
		if (peak)
			*peak = greater(*peak, pace->level);
	} else if (now - pace->since > 3 * NANOSECONDS) {
		*pace = (struct pace){now, 0, pace->level / 2};
	}
}

static __always_inline __u64 next_gap(const struct control *control, const struct cpu_state *cpu,
                                      __u64 stream, __u64 usual)
{
	const struct pace *pace = &cpu->paces[stream];
	bool is_widened = pace->level && pace->since >= control->starts[stream];
	__u64 gap = greater(control->periods[stream] | 1, is_widened ? usual << pace->level : 0);

	/* Up to a quarter less, or a loop that is in step with it would show only one wait. */
	return gap - (gap >> 10) * (bpf_get_prandom_u32() & 255);
}

static __always_inline bool is_counted(const struct control *control, __u64 stream, int part,
                                       __u64 length)
{
	const struct trigger_options *options = &control->options[stream];

	if (!length || length < options->min_block ||
	    (options->max_block && length > options->max_block))
		return false;
	return part == PART_BLOCKED || !(options->unwanted_states >> STATE_RUNNABLE & 1 ||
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

static __always_inline bool earns_sample(const struct meter *meter, __u64 length)
{
	return length && meter->credit + length >= meter->gap;
}

/* For a wait that earns_sample(). */
static __always_inline void make_due(struct meter *meter, __u64 length, __u64 gap)
{
	if (length >= meter->gap) {
		/* Credit from under a wider gap stays, and the next gap must still lie beyond it.
		 */
		meter->due = length;
		meter->gap = meter->credit < gap ? gap : meter->gap;
		return;
	}
	__u64 rest = meter->credit + length - meter->gap;
	meter->credit = rest % gap;
	meter->due = meter->gap + rest - meter->credit;
	meter->gap = gap;
}

static __always_inline void settle_run(const struct control *control, const struct account *account,
                                       struct share *share, __u64 stream, __u64 until)
{
	until = lesser(until, control->ends[stream]);
	share->meters[PART_RUNNING].credit +=
		excess(until, greater(account->resumed_at, share->runs_settled));
	share->runs_settled = greater(share->runs_settled, until);
}

/*
 * A tick weighs about a period, and a quarter of the way to what the thread is really owed: so
 * stacks are weighed fairly, and the thread's total still follows its measured time.
 */
static __always_inline __u64 weigh_tick(struct meter *meter, __u64 period)
{
	__s64 weight = (meter->credit + 3 * (__s64)period) >> 2;

	if (weight < (__s64)(period / 4))
		weight = period / 4;
	meter->credit -= weight;
	return weight;
}

/* Takes from a meter what is too much to be the error of sampling. */
static __always_inline __u64 take_unsampled(struct meter *meter, __u64 period)
{
	__s64 credit = meter->credit;

	if (credit < NOTABLE_PERIODS * (__s64)period)
		return 0;
	meter->credit = 0;
	return credit;
}
