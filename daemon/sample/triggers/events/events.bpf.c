/* Runs when a process is killed for memory, crashes, or executes a program. */
#include "sample/bpf/emit.h"
#include "sample/triggers/events/event_kinds.h"

#include <bpf/bpf_tracing.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";

#define SIGKILL 9
/* ILL, TRAP, ABRT, BUS, FPE, SEGV and SYS. */
#define CRASH_SIGNALS (1U << 4 | 1U << 5 | 1U << 6 | 1U << 7 | 1U << 8 | 1U << 11 | 1U << 31)
#define SIGNAL_UNKILLABLE 0x40

#define REMEMBERED 4096
/* The rate limit for each enum recorded_event. */
#define EVENTS_PER_SECOND 20
#define EVENT_BURST 1000
/* An exec by the only task of a cgroup counts as a start, unless the task is older than this. */
#define OLDEST_STARTER (60 * NANOSECONDS)
#define DAY_SHIFT 46 /* 20 hours */
#define DEEPEST_CGROUP 12
#define CGROUP_NAME_SIZE 256

struct k_sigaction {
	struct {
		void *sa_handler;
	} sa;
} __attribute__((preserve_access_index));

struct scratch {
	struct task_facts facts;
	struct measure measure;
};

DEFINE_MAP(scratch_map, PERCPU_ARRAY, 0, 1, __u32, struct scratch);

__u32 remembered[REMEMBERED];
__u64 paid_until[RECORDED_PROGRAM + 1];

/* True for the first caller with this key, and again only if the key has been evicted. */
static __always_inline bool is_first(__u64 key)
{
	return __sync_lock_test_and_set(&remembered[key % REMEMBERED], key >> 32) != key >> 32;
}

static __always_inline bool is_within_rate(struct control *control, enum recorded_event kind)
{
	__u64 now = bpf_ktime_get_ns();
	__u64 until = greater(paid_until[kind], now);

	if (until - now > EVENT_BURST * NANOSECONDS / EVENTS_PER_SECOND) {
		__sync_fetch_and_add(&control->lost[STREAM_EVENTS], kind != RECORDED_PROGRAM);
		return false;
	}
	paid_until[kind] = until + NANOSECONDS / EVENTS_PER_SECOND;
	return true;
}

/*
 * Writes the names of the process's v2 cgroup and of those above it, each with its NUL. Gives their
 * size, which is 0 for the root or if they do not fit.
 */
static __always_inline __u64 copy_cgroup_names(char *names, struct task_struct *task)
{
	struct cgroup *cgroup = BPF_CORE_READ(task, group_leader, cgroups, dfl_cgrp);
	__u64 size = 0;

	for (int depth = 0; depth <= DEEPEST_CGROUP; depth++) {
		struct cgroup_subsys_state *parent = BPF_CORE_READ(cgroup, self.parent);
		if (!parent)
			return size;
		const char *name = BPF_CORE_READ(cgroup, kn, name);
		/* Older verifiers must see the check on the very register that is used. */
		barrier_var(size);
		if (size > ATTACHMENT_LIMIT - CGROUP_NAME_SIZE)
			return 0;
		long length = bpf_probe_read_kernel_str(names + size, CGROUP_NAME_SIZE, name);
		if (length <= 0)
			return 0;
		size += length;
		cgroup = BPF_CORE_READ(parent, cgroup);
	}
	return 0;
}

/* Wakes the collector at once, since the process may exit before the collector can look it up. */
static __always_inline void send_without_stack(struct control *control, struct task_struct *task,
                                               enum recorded_event kind, __u64 pages)
{
	void *ring = own_ring(control);
	struct task_facts facts;

	identify(control, task, &facts);
	if (!ring || !facts.pid)
		return;
	struct sample_record *record = bpf_ringbuf_reserve(ring, sizeof(*record), 0);
	if (!record) {
		__sync_fetch_and_add(&control->lost[STREAM_EVENTS], kind != RECORDED_PROGRAM);
		return;
	}
	begin_record(record, &facts, RECORD_KERNEL_THREAD);
	record->measure = (struct measure){pages, 1, {kind}, 1U << STREAM_EVENTS, PROFILE_EVENTS};
	record->measure.detail[DETAIL_CGROUP_NAMES] =
		copy_cgroup_names((char *)record->kernel, task);
	bpf_ringbuf_submit(record, BPF_RB_FORCE_WAKEUP);
}

static __always_inline bool is_first_to_die(struct task_struct *task)
{
	return is_first(mix(mix(0, task->tgid), task->group_leader->start_time));
}

/* `arguments` are those of signal_deliver: the number, the details and the action. */
static __always_inline bool is_crash(struct task_struct *task, const __u64 *arguments)
{
	struct k_sigaction *action = NULL;

	if (arguments[0] >= 32 || !(CRASH_SIGNALS >> arguments[0] & 1) ||
	    task->signal->flags & SIGNAL_UNKILLABLE)
		return false;
	/* Not a plain load, or the kernel would not attach the program to mark_victim. */
	bpf_probe_read_kernel(&action, sizeof(action), arguments + 2);
	return action && !BPF_CORE_READ(action, sa.sa_handler);
}

DEFINE_SUCCESSOR(ember_fatal);

/*
 * One program for two tracepoints, since the verifier's time goes to the code that takes stacks.
 * mark_victim runs in the thread whose allocation caused an OOM kill: if that is one of the
 * victim's, its stack is the most useful one. Its argument, a user process, is never as low as a
 * signal.
 */
SEC("raw_tp/signal_deliver")
int ember_fatal(void *context)
{
	RUN_SUCCESSOR(ember_fatal, context);
	struct task_struct *task = bpf_get_current_task_btf();
	bool is_victim = task->signal->oom_mm;

	if (!is_victim && !is_crash(task, context))
		return 0;
	enum recorded_event kind = is_victim ? RECORDED_OOM_KILL : RECORDED_CRASH;
	struct control *control = only_entry(&control_map);
	struct scratch *scratch = only_entry(&scratch_map);
	if (!control || !scratch || !is_first_to_die(task) || !is_within_rate(control, kind))
		return 0;
	identify(control, task, &scratch->facts);
	scratch->measure = (struct measure){resident_pages(task->mm),
	                                    1,
	                                    {kind, is_victim ? SIGKILL : *(__u64 *)context},
	                                    1U << STREAM_EVENTS,
	                                    PROFILE_EVENTS,
	                                    .is_urgent = true};
	if (scratch->facts.pid)
		emit_sample(context, control, task, &scratch->facts, &scratch->measure);
	return 0;
}

/* A fallback: the kernel sends SIGKILL before it marks its victim, so ember_fatal can miss it. */
SEC("tp_btf/sched_process_exit")
int BPF_PROG(ember_death, struct task_struct *task)
{
	struct control *control = only_entry(&control_map);

	if (task->signal->oom_mm && (task->signal->group_exit_code & 0x7f) == SIGKILL && control &&
	    is_first_to_die(task))
		send_without_stack(control, task, RECORDED_OOM_KILL, task->signal->maxrss);
	return 0;
}

/* True again about once a day, so the history always holds a build to compare a new one with. */
static __always_inline bool is_new_in_cgroup(struct task_struct *task)
{
	return is_first(
		mix(mix(cgroup_token(task), program_token(task)), bpf_ktime_get_ns() >> DAY_SHIFT));
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(ember_start, struct task_struct *task)
{
	struct control *control = only_entry(&control_map);
	bool is_start = task->cgroups->nr_tasks == 1 &&
	                bpf_ktime_get_ns() - task->start_time < OLDEST_STARTER;

	if (!control)
		return 0;
	bool is_new = is_new_in_cgroup(task);
	if (is_start && is_within_rate(control, RECORDED_START))
		send_without_stack(control, task, RECORDED_START, 0);
	else if (is_new && is_within_rate(control, RECORDED_PROGRAM))
		send_without_stack(control, task, RECORDED_PROGRAM, 0);
	return 0;
}

SEC("iter/task")
int ember_programs(struct bpf_iter__task *visit)
{
	struct task_struct *task = visit->task;
	struct control *control = only_entry(&control_map);

	if (!task || !control || task->pid != task->tgid || !task->mm || task->flags & PF_KTHREAD)
		return 0;
	if (is_ring_crowded(control))
		return 1; /* It is visited again. */
	if (is_new_in_cgroup(task))
		send_without_stack(control, task, RECORDED_PROGRAM, 0);
	return 0;
}
