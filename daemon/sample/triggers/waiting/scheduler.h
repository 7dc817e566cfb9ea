/* Splits a wait into its parts, by the scheduler's own counters. */
#pragma once

#include "sample/bpf/control_map.h"
#include "sample/triggers/waiting/waiting_shared.h"

/* Shorter waits in the run queue are not checked for cgroup throttling. */
#define SHORTEST_THROTTLE 50000

/* As they were when the thread last got a CPU. */
struct run_counters {
	__u64 run_delay, queue, throttled;
	__u32 blocks, arrivals;
};

/* Part N lasts from edge N to edge N + 1. */
struct wait {
	__u64 edges[PART_RUNNING + 1];
};

/* The field's size differs between releases. */
static __always_inline bool is_on_cpu(struct task_struct *task)
{
	return BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu) != 0;
}

/* How long a cgroup's queue on one CPU has been throttled. Linux 6.6 moved the count. */
static __always_inline __u64 throttled_time(struct cfs_rq *queue)
{
	if (bpf_core_field_exists(queue->throttled_clock_self_time))
		return BPF_CORE_READ(queue, throttled_clock_self_time);
	if (bpf_core_field_exists(queue->throttled_clock_pelt_time))
		return BPF_CORE_READ(queue, throttled_clock_pelt_time);
	return 0;
}

static __always_inline void read_counters(struct run_counters *counters, struct task_struct *task)
{
	counters->run_delay = task->sched_info.run_delay;
	counters->blocks = task->nvcsw;
	if (bpf_core_field_exists(task->se.cfs_rq)) {
		struct cfs_rq *queue = task->se.cfs_rq;
		counters->queue = (__u64)queue;
		/* As throttled_time(), but without a call, since this runs at every switch. */
		if (bpf_core_field_exists(queue->throttled_clock_self_time))
			counters->throttled = queue->throttled_clock_self_time;
		else if (bpf_core_field_exists(queue->throttled_clock_pelt_time))
			counters->throttled = queue->throttled_clock_pelt_time;
	}
	/* Written last: a tick that interrupts this knows from it that the rest is up to date. */
	barrier();
	counters->arrivals = task->sched_info.pcount;
}

/* For a thread that is found waiting, whose switch away nobody saw. */
static __always_inline void read_counters_in_wait(struct run_counters *counters,
                                                  struct task_struct *task)
{
	read_counters(counters, task);
	counters->blocks -= task->__state != 0;
}

/* An upper bound on the wait's runnable time. `queued` is run-queue time not yet in run_delay. */
static __always_inline __u64 most_ready(const struct run_counters *counters,
                                        struct task_struct *task, __u64 queued)
{
	return (__u32)task->nvcsw == counters->blocks
	               ? ~0ULL
	               : task->sched_info.run_delay - counters->run_delay + queued;
}

static __always_inline void split_wait(const struct run_counters *counters, __u64 start,
                                       __u64 ready, __u64 now, struct wait *ret)
{
	__u64 throttled = 0;

	ready = lesser(ready, now - start);
	if (ready > SHORTEST_THROTTLE)
		throttled = excess(throttled_time((void *)counters->queue), counters->throttled);
	ret->edges[PART_BLOCKED] = start;
	ret->edges[PART_THROTTLED] = now - ready;
	ret->edges[PART_RUNNABLE] = now - ready + lesser(throttled, ready);
	ret->edges[PART_RUNNING] = now;
}

static __always_inline __u64 time_queued(struct task_struct *task)
{
	if (task->__state || !bpf_core_field_exists(task->se.cfs_rq) ||
	    !task->sched_info.last_queued)
		return 0;
	return excess(task->se.cfs_rq->rq->clock, task->sched_info.last_queued);
}

/* The scheduler's counters omit the part of the wait that is still going on, so extend it. */
static __always_inline void extend_last_part(struct task_struct *task, struct wait *wait)
{
	if (task->__state)
		wait->edges[PART_THROTTLED] = wait->edges[PART_RUNNABLE] =
			wait->edges[PART_RUNNING];
	else if (bpf_core_field_exists(task->se.cfs_rq) &&
	         bpf_core_field_exists(struct cfs_rq, throttle_count) &&
	         task->se.cfs_rq->throttle_count > 0)
		wait->edges[PART_RUNNABLE] = wait->edges[PART_RUNNING];
}

static __always_inline __u64 part_length(const struct wait *wait, __u64 part)
{
	barrier_var(part);
	return part < PART_RUNNING ? wait->edges[part + 1] - wait->edges[part] : 0;
}
