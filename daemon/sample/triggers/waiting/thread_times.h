/*
 * The running and waiting times of each selected thread. One hook, which runs as the thread gets a
 * CPU back, works out the whole wait from the scheduler's own counters. Only then is it decided
 * whether to copy the stack, which is still that of the wait.
 */
#pragma once

#include "sample/bpf/trigger.h"
#include "sample/triggers/waiting/scheduler.h"

#define SWITCH_OUT_SLOTS 16384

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

/* A thread's last wait for a lock. */
struct lock_wait {
	__u64 place, ended_at;
	__u64 blamed, blamed_until; /* A holder's sample id, or 0, and when it unlocked. */
};

struct thread_times {
	__u64 generation;
	__u32 streams;
	bool was_blocked; /* It was already asleep when tracking began. */

	__u64 resumed_at, runtime; /* When it last got a CPU. */
	struct run_counters counters;

	__u64 woken_at; /* Known only while wakers are traced, and only if the waker was sent. */
	__u64 wake; /* The sample of the thread that is to blame for this wait. */
	struct lock_wait last_lock;
	__u64 usual[PART_RUNNING]; /* Moving means of its waits. */
	struct stream_times by_stream[SHARED_STREAMS];
};

DEFINE_TASK_STORAGE(task_times, struct thread_times);

/* When threads left their CPUs, as noted by the next task to run. Ids share slots. */
struct switch_out {
	__u64 time;
	__u32 tid;
} switch_outs[SWITCH_OUT_SLOTS];

static __always_inline __u32 waiting_streams(const volatile struct control *control)
{
	return control->of_type[PROFILE_OFFCPU] | control->of_type[PROFILE_WALL] |
	       control->of_type[PROFILE_LOCK];
}

static __always_inline void note_counters(struct thread_times *times, struct task_struct *task,
                                          __u64 now)
{
	times->resumed_at = now;
	times->runtime = task->se.sum_exec_runtime;
	times->was_blocked = false;
	times->woken_at = 0;
	read_counters(&times->counters, task);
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
		times->counters.blocks -= times->was_blocked;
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

/*
 * When the thread left its CPU. If switch_outs has no entry, its CPU time is used instead, which
 * leaves out stolen time.
 */
static __always_inline __u64 switched_out_at(const struct thread_times *times,
                                             struct task_struct *task, __u64 now)
{
	const struct switch_out *note = &switch_outs[(__u32)task->pid % SWITCH_OUT_SLOTS];
	__u64 time = note->time;

	if (note->tid != task->pid || time < times->resumed_at)
		time = times->resumed_at + (task->se.sum_exec_runtime - times->runtime);
	return lesser(time, now);
}

static __always_inline void measure_wait(const struct thread_times *times, struct task_struct *task,
                                         __u64 now, __u64 queued, struct wait *ret)
{
	__u64 ready = times->woken_at ? excess(now, times->woken_at)
	                              : most_ready(&times->counters, task, queued);

	split_wait(&times->counters, switched_out_at(times, task, now), ready, now, ret);
}
