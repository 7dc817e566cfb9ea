/*
 * While the scheduler hook is detached for its cost, the CPU timer watches the threads that it has
 * lately found running. One that stays off the CPU for some ticks is a suspect: a sweep then finds
 * out whether it has stalled.
 */
#pragma once

#include "ember/recorder.h"
#include "sample/bpf/alarm.h"
#include "sample/triggers/stalls/wait_class.h"

#define WATCHED 4

struct watched_thread {
	struct task_struct *task; /* Read only with BPF_CORE_READ, as it may have exited. */
	__u32 tid, arrivals, samples;
	__u64 seen_at; /* When it was last known to have run. */
};

struct busy_threads {
	struct watched_thread of[WATCHED];
};

DEFINE_MAP(busy_map, PERCPU_ARRAY, 0, 1, __u32, struct busy_threads);

static __always_inline void check_watched(struct control *control, struct watched_thread *thread,
                                          __u64 now)
{
	struct task_struct *task = thread->task;
	__u32 arrivals = BPF_CORE_READ(task, sched_info.pcount);

	if (arrivals != thread->arrivals) {
		thread->arrivals = arrivals;
		thread->seen_at = now;
	} else if (now - thread->seen_at >= SHORTEST_STALL) {
		/* Most threads that were sampled only once have just finished a piece of work. */
		if (thread->samples > 1 && BPF_CORE_READ(task, pid) == thread->tid) {
			control->suspects |= suspect_bit(thread->tid);
			ask_for_review(control, STREAM_STALLS);
		}
		*thread = (struct watched_thread){0};
	}
}

static __noinline void watch_busy_threads(struct control *control, struct task_struct *running)
{
	struct busy_threads *busy = only_entry(&busy_map);
	__u64 now = bpf_ktime_get_ns();
	__u32 tid = running->pid, place = 0, fewest = ~0U;

	if (!busy)
		return;
	for (int i = 0; i < WATCHED; i++) {
		struct watched_thread *thread = &busy->of[i];
		if (thread->tid && thread->tid != tid)
			check_watched(control, thread, now);
		__u32 rank = thread->tid == tid ? 0 : thread->samples + 1;
		if (rank < fewest) {
			fewest = rank;
			place = i;
		}
	}
	if (!running->mm)
		return;
	struct watched_thread *own = &busy->of[place % WATCHED];
	*own = (struct watched_thread){running, tid, running->sched_info.pcount,
	                               fewest ? 1 : own->samples + 1, now};
}
