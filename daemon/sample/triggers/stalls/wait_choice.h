/*
 * Which waits the recorder samples. A long wait that is not idle is a stall, and is taken at its
 * exact length, up to a rate limit. All others are sampled by time, at a separate rate for each
 * enum wait_class.
 */
#pragma once

#include "ember/recorder.h"
#include "sample/bpf/event_sampler.h"
#include "sample/triggers/stalls/wait_class.h"
#include "sample/triggers/stalls/wait_records.h"
#include "sample/triggers/waiting/wait_detail.h"

#define STALL_BURST 1000
#define PASSIVE_BURST 400
/*
 * Pollers and keep-alive reads stall all day, and would spend the whole budget. So a call path that
 * has stalled HABITUAL_STALLS times without a pause gets only a part of the burst. Until
 * SETTLED_STALLS it is still sampled as finely as a new path.
 */
#define HABITUAL_STALLS 128
#define SETTLED_STALLS 1000
/* Idle waits and settled paths are no incident, so they get only a small burst of samples. */
#define ROUTINE_STRATA 16
#define CHECKED_ONE_IN 8
#define HABIT_SLOTS 1024
#define HABIT_PAUSE 10
#define SECOND_SHIFT 30
#define MILLISECOND 1000000

#define WAITS (1U << STREAM_WAITS)
#define STALLS (1U << STREAM_STALLS)

DEFINE_MAP(order_map, ARRAY, 0, 1, __u32, struct recorder_order);

/*
 * A token bucket that limits the stalls taken for each enum wait_class (idle, passive, contended).
 * CPUs race to update it, which only makes the rate inexact.
 */
__u64 stalls_paid_until[CLASS_COUNT];

struct habit {
	__u16 stalls, last_second;
} habits[HABIT_SLOTS];

/* For passive stalls on a settled call path. Until then they have that of CLASS_UNKNOWN. */
#define SETTLED_SAMPLER CLASS_COUNT

struct choice {
	struct event_sampler samplers[CLASS_COUNT + 1];
	/* Inputs to choose(). */
	__u64 now;
	__u64 length; /* Of the part of the wait, so far. */
	__u64 uncounted; /* The time that is to be sampled. */
	__u32 class;
	__u32 waits; /* How many it stands for: see routine_waits.h. */
	__u32 path; /* The call path's signature, or the tid if there is none. */
	bool is_reported; /* It is to be listed, if it is a stall. */
	bool is_owed; /* The wait was listed earlier, so the rate limit does not apply. */
	bool is_checked; /* Take it even if its class is idle: see is_in_futex(). */
	/* Outputs of choose(). */
	bool is_routine;
	__u32 streams;
	__u64 weight;
};

/* A hash that stands for the wait's call path: see wait_class.h. Never 0. */
static __always_inline __u32 signature_of(struct task_struct *task)
{
	const __u64 *saved = (const __u64 *)bpf_task_pt_regs(task);
	__u64 pointer = saved_register(saved, SAVED_SP);
	__u64 call = (__u32)saved_register(saved, SAVED_CALL);
	__u64 hash = mix(program_token(task), stack_end(task, pointer) - pointer);

	hash = mix(hash, call << 16 | (saved_register(saved, SAVED_IP) % PAGE) << 1 |
	                         BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait));
	return hash >> 40 ?: 1;
}

/*
 * An interpreter's calls need not move the stack pointer, so a wait for a lock and an idle wait on
 * a queue can have one signature. Some futex waits of the idle class are therefore taken too, and
 * if one turns out not to be idle, the signature's class is raised.
 */
static __always_inline bool is_in_futex(struct task_struct *task)
{
	return (__s32)saved_register((const __u64 *)bpf_task_pt_regs(task), SAVED_CALL) ==
	       __NR_futex;
}

static __always_inline __u32 count_stall(const struct choice *choice)
{
	struct habit *habit = &habits[choice->path % HABIT_SLOTS];
	__u16 second = choice->now >> SECOND_SHIFT;

	/* The waits that were not examined have filled the pause. */
	if ((__u16)(second - habit->last_second) > HABIT_PAUSE * choice->waits)
		habit->stalls = 0;
	habit->last_second = second;
	return habit->stalls += habit->stalls < SETTLED_STALLS ? choice->waits : 0;
}

static __always_inline bool takes_stall(const struct choice *choice, __u32 stalls, __u32 class,
                                        __u32 cpus)
{
	__u64 cost = NANOSECONDS / (class == CLASS_CONTENDED ? 10 : 2) / cpus;
	__u64 paid_until = greater(stalls_paid_until[class], choice->now);
	__u64 burst = cost * (class == CLASS_CONTENDED ? STALL_BURST : PASSIVE_BURST);

	if (stalls >= HABITUAL_STALLS)
		burst /= class == CLASS_CONTENDED ? 2 : 4;
	if (!choice->is_owed && paid_until - choice->now > burst)
		return false;
	stalls_paid_until[class] = paid_until + cost;
	return true;
}

/* The target time between samples of a class of wait, on each CPU. */
static __always_inline __u64 sample_interval(__u32 class)
{
	if (class == CLASS_CONTENDED)
		return NANOSECONDS / 3;
	return class == CLASS_IDLE ? 4 * NANOSECONDS : NANOSECONDS;
}

static __always_inline void sample_wait(struct choice *choice, __u32 class, __u32 number,
                                        __u32 share)
{
	struct event_sampler *sampler = &choice->samplers[number];
	bool is_routine = number == CLASS_IDLE || number == SETTLED_SAMPLER;

	/* An epoch has to outlast the pause between sweeps, however many CPUs there are. */
	if (event_sampler_needs_tuning(sampler, choice->now))
		event_sampler_tune_by(sampler, choice->now, sample_interval(class) / share,
		                      class == CLASS_IDLE ? 2 * NANOSECONDS : SHORTEST_STALL,
		                      (is_routine ? ROUTINE_STRATA : STRATA_PER_EPOCH) * share);
	choice->weight = event_sampler_weigh(sampler, choice->uncounted, choice->now);
}

/*
 * Leaves `streams` 0 if there is to be no sample. `share` multiplies the per-CPU sampling rate, for
 * a sweep, which covers all CPUs.
 */
static __noinline void choose(struct control *control, struct choice *choice, __u32 share)
{
	const struct recorder_order *order = only_entry(&order_map);
	__u32 class = choice->class % CLASS_COUNT;
	bool is_stall = choice->is_reported && (class != CLASS_IDLE || choice->is_checked) &&
	                choice->length >= SHORTEST_STALL;
	__u32 stalls = is_stall ? count_stall(choice) : 0;
	__u32 sampler = class != CLASS_PASSIVE || !is_stall ? class
	                : stalls < SETTLED_STALLS           ? CLASS_UNKNOWN
	                                                    : SETTLED_SAMPLER;
	__u32 unlisted = is_stall && class > CLASS_IDLE ? choice->waits : 0;

	choice->is_routine = class == CLASS_IDLE;
	choice->weight = choice->uncounted;
	choice->streams = (choice->weight ? WAITS : 0) | STALLS;
	if (!is_stall || !order || !takes_stall(choice, stalls, class, order->cpus)) {
		choice->is_routine |= class == CLASS_PASSIVE && stalls >= HABITUAL_STALLS;
		sample_wait(choice, class, sampler, share);
		choice->streams = !choice->weight ? 0 : is_stall ? WAITS | STALLS : WAITS;
	}
	if (unlisted > !!choice->streams)
		__sync_fetch_and_add(&control->lost[STREAM_STALLS], unlisted - !!choice->streams);
}
