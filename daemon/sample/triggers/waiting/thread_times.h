/*
 * The running and waiting times of each selected thread. One hook, which runs as the thread gets a
 * CPU back, works out the whole wait from the scheduler's own counters. Only then is it decided
 * whether to copy the stack, which is still that of the wait.
 */
#pragma once

#include "sample/bpf/trigger.h"
#include "sample/triggers/waiting/waiting_shared.h"

#define SWITCH_OUT_SLOTS 16384
/* Shorter waits in the run queue are not checked for cgroup throttling. */
#define SHORTEST_THROTTLE 50000

struct wait_sampler {
	__s64 unsampled; /* Time that no sample stands for yet. */
	__u64 threshold; /* The unsampled time at which the next sample is taken. */
	__u64 due; /* The weight of a sample that is about to be taken. */
};

/* One stream's view of a thread. */
struct stream_times {
	__u64 generation;
	__u64 waits_counted, runs_counted; /* Time up to these has been counted. */
	struct wait_sampler samplers[PART_COUNT];
};

struct thread_times {
	__u64 generation;
	__u32 streams;
	bool was_blocked; /* It was already asleep when tracking began. */

	/* The clock and the scheduler's counters when the thread last got a CPU. */
	__u64 resumed_at, arrivals, runtime, run_delay, blocks;
	__u64 queue, throttled;

	__u64 woken_at; /* Known only while wakers are traced, and only if the waker was sent. */
	__u64 usual[PART_RUNNING]; /* Moving means of its waits. */
	struct stream_times by_stream[SHARED_STREAMS];
};

DEFINE_TASK_STORAGE(task_times, struct thread_times);

/* When threads left their CPUs, as noted by the next task to run. Ids share slots. */
struct switch_out {
	__u64 time;
	__u32 tid;
} switch_outs[SWITCH_OUT_SLOTS];

/* Part N lasts from edge N to edge N + 1. */
struct wait {
	__u64 edges[PART_RUNNING + 1];
};

static __always_inline __u64 lesser(__u64 left, __u64 right)
{
	return left < right ? left : right;
}

static __always_inline __u64 greater(__u64 left, __u64 right)
{
	return left > right ? left : right;
}

static __always_inline __u64 excess(__u64 over, __u64 under)
{
	return over > under ? over - under : 0;
}

static __always_inline __u32 waiting_streams(const volatile struct control *control)
{
	return control->of_type[PROFILE_OFFCPU] | control->of_type[PROFILE_WALL] |
	       control->of_type[PROFILE_LOCK];
}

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

static __always_inline void note_counters(struct thread_times *times, struct task_struct *task,
                                          __u64 now)
{
	times->resumed_at = now;
	times->runtime = task->se.sum_exec_runtime;
	times->run_delay = task->sched_info.run_delay;
	times->blocks = task->nvcsw;
	times->was_blocked = false;
	times->woken_at = 0;
	if (bpf_core_field_exists(task->se.cfs_rq)) {
		struct cfs_rq *queue = task->se.cfs_rq;
		times->queue = (__u64)queue;
		/* As throttled_time(), but without a call, since this runs at every switch. */
		if (bpf_core_field_exists(queue->throttled_clock_self_time))
			times->throttled = queue->throttled_clock_self_time;
		else if (bpf_core_field_exists(queue->throttled_clock_pelt_time))
			times->throttled = queue->throttled_clock_pelt_time;
	}
	/* Last: a tick that interrupts this knows from it that the rest is up to date. */
	barrier();
	times->arrivals = task->sched_info.pcount;
}

/* Works out again which streams select the task. NULL if it is not tracked and need not be. */
static __always_inline struct thread_times *update_selection(const struct control *control,
                                                             struct task_struct *task,
                                                             struct thread_times *times)
{
	__u64 generation = *(volatile __u64 *)&control->generation;
	struct task_facts facts;
	__u32 streams = streams_of_task(control, waiting_streams(control), task, &facts);

	if (!times && streams)
		times = TASK_STORAGE_CREATE(task_times, task);
	if (!times)
		return NULL;
	if (!(times->streams & streams & ~streams_newer_than(control, times->generation))) {
		note_counters(times, task, bpf_ktime_get_ns());
		times->was_blocked = !is_on_cpu(task) && task->__state != 0;
	}
	times->streams = streams;
	times->generation = generation;
	return times;
}

static __always_inline struct thread_times *times_of(const struct control *control,
                                                     struct task_struct *task)
{
	struct thread_times *times = TASK_STORAGE_FIND(task_times, task);

	if (times && times->generation == control->generation)
		return times;
	return update_selection(control, task, times);
}

/* The thread's own clock serves if the note is missing, but it leaves out stolen time. */
static __always_inline __u64 switched_out_at(const struct thread_times *times,
                                             struct task_struct *task, __u64 now)
{
	const struct switch_out *note = &switch_outs[(__u32)task->pid % SWITCH_OUT_SLOTS];
	__u64 time = note->time;

	if (note->tid != task->pid || time < times->resumed_at)
		time = times->resumed_at + (task->se.sum_exec_runtime - times->runtime);
	return lesser(time, now);
}

/* `queued` is time in a run queue that the scheduler has not yet added to the thread's total. */
static __always_inline void measure_wait(const struct thread_times *times, struct task_struct *task,
                                         __u64 now, __u64 queued, struct wait *ret)
{
	__u64 start = switched_out_at(times, task, now);
	__u64 ready = now - start;
	__u64 throttled = 0;

	if (times->woken_at)
		ready = lesser(ready, excess(now, times->woken_at));
	else if (times->was_blocked || task->nvcsw != times->blocks)
		ready = lesser(ready, task->sched_info.run_delay - times->run_delay + queued);
	if (ready > SHORTEST_THROTTLE)
		throttled = excess(throttled_time((void *)times->queue), times->throttled);
	ret->edges[PART_BLOCKED] = start;
	ret->edges[PART_THROTTLED] = now - ready;
	ret->edges[PART_RUNNABLE] = now - ready + lesser(throttled, ready);
	ret->edges[PART_RUNNING] = now;
}
