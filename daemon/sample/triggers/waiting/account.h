/*
 * Each selected thread has an account of its time. One hook, which runs as the thread gets a CPU
 * back, works out the whole wait from the scheduler's own counters. Only then is it decided whether
 * to copy the stack, which is still that of the wait.
 */
#pragma once

#include "sample/bpf/trigger.h"
#include "sample/triggers/waiting/waiting_shared.h"

#define DEPARTURE_SLOTS 16384
/* Below this a turn in the run queue is not worth a look at the cgroup. */
#define SHORTEST_THROTTLE 50000

struct meter {
	__s64 credit; /* Time that no sample stands for yet. */
	__u64 gap; /* The credit that earns the next sample. */
	__u64 due; /* The weight of a sample that is about to be taken. */
};

/* One stream's view of a thread. */
struct share {
	__u64 generation;
	__u64 waits_settled, runs_settled; /* Time up to these has been put on the meters. */
	struct meter meters[PART_COUNT];
};

struct account {
	__u64 generation;
	__u32 streams;
	bool was_blocked; /* It was already asleep when the account was opened. */

	/* The clock and the scheduler's counters when the thread last got a CPU. */
	__u64 resumed_at, arrivals, runtime, run_delay, blocks;
	__u64 queue, throttled;

	__u64 woken_at; /* Known only while wakers are traced, and only if the waker was sent. */
	__u64 usual[PART_RUNNING]; /* Moving means of its waits. */
	struct share shares[SHARED_STREAMS];
};

DEFINE_TASK_STORAGE(accounts, struct account);

/* When threads left their CPUs, as noted by whoever came next. Ids share slots. */
struct departure {
	__u64 time;
	__u32 tid;
} departures[DEPARTURE_SLOTS];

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

/* How long a cgroup's queue on one CPU has been held back. Linux 6.6 moved the count. */
static __always_inline __u64 throttled_time(struct cfs_rq *queue)
{
	if (bpf_core_field_exists(queue->throttled_clock_self_time))
		return BPF_CORE_READ(queue, throttled_clock_self_time);
	if (bpf_core_field_exists(queue->throttled_clock_pelt_time))
		return BPF_CORE_READ(queue, throttled_clock_pelt_time);
	return 0;
}

static __always_inline void note_counters(struct account *account, struct task_struct *task,
                                          __u64 now)
{
	account->resumed_at = now;
	account->runtime = task->se.sum_exec_runtime;
	account->run_delay = task->sched_info.run_delay;
	account->blocks = task->nvcsw;
	account->was_blocked = false;
	account->woken_at = 0;
	if (bpf_core_field_exists(task->se.cfs_rq)) {
		struct cfs_rq *queue = task->se.cfs_rq;
		account->queue = (__u64)queue;
		/* As throttled_time(), but without a call, since this runs at every switch. */
		if (bpf_core_field_exists(queue->throttled_clock_self_time))
			account->throttled = queue->throttled_clock_self_time;
		else if (bpf_core_field_exists(queue->throttled_clock_pelt_time))
			account->throttled = queue->throttled_clock_pelt_time;
	}
	/* Last: a tick that interrupts this knows from it that the rest is up to date. */
	barrier();
	account->arrivals = task->sched_info.pcount;
}

/* Works out again which streams select the task. NULL if it has no account and needs none. */
static __always_inline struct account *enrol(const struct control *control,
                                             struct task_struct *task, struct account *account)
{
	__u64 generation = *(volatile __u64 *)&control->generation;
	struct task_facts facts;
	__u32 streams = streams_of_task(control, waiting_streams(control), task, &facts);

	if (!account && streams)
		account = TASK_STORAGE_CREATE(accounts, task);
	if (!account)
		return NULL;
	if (!(account->streams & streams & ~streams_newer_than(control, account->generation))) {
		note_counters(account, task, bpf_ktime_get_ns());
		account->was_blocked = !is_on_cpu(task) && task->__state != 0;
	}
	account->streams = streams;
	account->generation = generation;
	return account;
}

static __always_inline struct account *account_of(const struct control *control,
                                                  struct task_struct *task)
{
	struct account *account = TASK_STORAGE_FIND(accounts, task);

	if (account && account->generation == control->generation)
		return account;
	return enrol(control, task, account);
}

/* The thread's own clock serves if the note is missing, but it leaves out stolen time. */
static __always_inline __u64 departed_at(const struct account *account, struct task_struct *task,
                                         __u64 now)
{
	const struct departure *note = &departures[(__u32)task->pid % DEPARTURE_SLOTS];
	__u64 time = note->time;

	if (note->tid != task->pid || time < account->resumed_at)
		time = account->resumed_at + (task->se.sum_exec_runtime - account->runtime);
	return lesser(time, now);
}

/* `queued` is time in a run queue that the scheduler has not yet added to the thread's total. */
static __always_inline void measure_wait(const struct account *account, struct task_struct *task,
                                         __u64 now, __u64 queued, struct wait *ret)
{
	__u64 start = departed_at(account, task, now);
	__u64 ready = now - start;
	__u64 throttled = 0;

	if (account->woken_at)
		ready = lesser(ready, excess(now, account->woken_at));
	else if (account->was_blocked || task->nvcsw != account->blocks)
		ready = lesser(ready, task->sched_info.run_delay - account->run_delay + queued);
	if (ready > SHORTEST_THROTTLE)
		throttled = excess(throttled_time((void *)account->queue), account->throttled);
	ret->edges[PART_BLOCKED] = start;
	ret->edges[PART_THROTTLED] = now - ready;
	ret->edges[PART_RUNNABLE] = now - ready + lesser(throttled, ready);
	ret->edges[PART_RUNNING] = now;
}
