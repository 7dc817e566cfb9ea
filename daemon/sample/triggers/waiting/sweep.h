/* A sweep is one pass of a task iterator. It samples waiting threads without waking them. */
#pragma once

#include "sample/triggers/waiting/wait_detail.h"
#include "sample/triggers/waiting/wait_sampler.h"

#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_NOLOAD 0x400
#define TASK_RTLOCK_WAIT 0x1000 /* For a spin lock, which sleeps under PREEMPT_RT. */
#define SEMAPHORE_WRITER_OR_WAITERS 0x3
#define VISIT_AGAIN 1

struct bpf_iter__task {
	struct task_struct *task;
} __attribute__((preserve_access_index));

DEFINE_MAP(order_map, ARRAY, 0, 1, __u32, struct sweep_order);

/* Reading another process may sleep, which must not happen while a place in the ring is held. */
struct draft {
	struct task_facts facts;
	struct wait wait;
	struct sample_record record;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct draft) + STACK_COPY_LIMIT);
} draft_map SEC(".maps");

/* Reading takes this lock, and its holder may be the very thread that is stuck. */
static __always_inline bool is_memory_locked(struct task_struct *task)
{
	/* Under PREEMPT_RT the count of readers is negative until a writer comes. */
	if (is_real_time_kernel())
		return BPF_CORE_READ(task, mm, mmap_lock.rwbase.readers.counter) >= 0;
	return BPF_CORE_READ(task, mm, mmap_lock.count.counter) & SEMAPHORE_WRITER_OR_WAITERS;
}

static __always_inline void draft_stacks(struct task_struct *task, struct draft *draft)
{
	const __u64 *saved = (const __u64 *)bpf_task_pt_regs(task);
	struct sample_record *record = &draft->record;
	struct wait_detail *detail = (struct wait_detail *)record->measure.detail;

	record->context = find_context(task, &draft->facts, saved);
	record->kernel_depth = callchain_depth(
		bpf_get_task_stack(task, record->kernel, sizeof(record->kernel), 0));
	detail->is_swept = true;
	detail->thread_pointer = thread_pointer(task);
	detail->arrivals = task->sched_info.pcount;
	detail->is_first = detail->arrivals == 0;
	detail->is_uninterruptible =
		(task->__state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE ||
		task->__state & TASK_RTLOCK_WAIT;
	struct stack_extent extent = {};
	if (is_memory_locked(task)) {
		detail->call = -1;
	} else {
		extent = find_extent(task, task, saved_register(saved, SAVED_SP));
		describe_block(task, task, detail);
	}
	if (record->context != RECORD_USER)
		return;
	copy_user_state(task, task, record, extent, STACK_COPY_LIMIT, true);
	undo_uprobe_trap(task, task, &draft->facts, record);
}

/* Not static, so that it is verified once. */
__noinline int ember_send_draft(__u32 part, __u64 weight, __u32 is_unsampled)
{
	struct control *control = only_entry(&control_map);
	struct draft *draft = only_entry(&draft_map);
	void *ring = only_entry(&ring_holder);

	if (!weight || !control || !draft || !ring)
		return 0;
	struct sample_record *record = &draft->record;
	struct wait_detail *detail = (struct wait_detail *)record->measure.detail;
	__u64 size = is_unsampled ? 0 : record->stack_size;
	detail->part = part;
	detail->is_unsampled = is_unsampled;
	record->measure.weight = weight;
	record->time = bpf_ktime_get_ns();
	barrier_var(size);
	if (size > STACK_COPY_LIMIT ||
	    bpf_ringbuf_output(ring, record, sizeof(*record) + size, BPF_RB_NO_WAKEUP) != 0)
		count_loss(control, record->measure.streams, weight);
	return 0;
}

static __always_inline void measure_unfinished_wait(const struct thread_times *times,
                                                    struct task_struct *task, struct wait *ret)
{
	bool is_ready = task->__state == 0;
	bool is_throttled = false;
	__u64 queued = 0;

	if (is_ready && bpf_core_field_exists(task->se.cfs_rq)) {
		struct cfs_rq *queue = task->se.cfs_rq;
		if (task->sched_info.last_queued)
			queued = excess(queue->rq->clock, task->sched_info.last_queued);
		if (bpf_core_field_exists(queue->throttle_count))
			is_throttled = queue->throttle_count > 0;
	}
	__u64 now = bpf_ktime_get_ns();
	measure_wait(times, task, now, queued, ret);
	if (!is_ready)
		ret->edges[PART_THROTTLED] = ret->edges[PART_RUNNABLE] = now;
	if (is_throttled)
		ret->edges[PART_RUNNABLE] = now;
}

/* The thread's own hook may count the same time. The first to move `waits_counted` wins. */
static __always_inline void send_wait(const struct control *control, struct stream_times *state,
                                      __u64 stream, const struct wait *wait)
{
	const __u64 *edges = wait->edges;
	__u64 from = __sync_lock_test_and_set(&state->waits_counted, edges[PART_RUNNING]);

	for (int part = 0; part < PART_RUNNING; part++) {
		__u64 length =
			counted_length(control, stream, part, edges[part], edges[part + 1], from);
		/* This moment is as good a sample as any of the waits that backoff left out. */
		if (is_counted(control, stream, part, edges[part + 1] - edges[part]))
			length += take_unsampled(&state->samplers[part], control->periods[stream]);
		ember_send_draft(part, length, false);
	}
}

static __always_inline void sweep_thread(struct control *control, struct task_struct *task,
                                         struct thread_times *times, __u64 stream,
                                         struct draft *draft)
{
	struct stream_times *state = stream_times_of(control, times, stream);
	__u64 arrivals = task->sched_info.pcount;
	__u64 period = control->periods[stream];
	bool is_waiting = !is_on_cpu(task);

	if (is_waiting) {
		measure_unfinished_wait(times, task, &draft->wait);
		draft_stacks(task, draft);
		/* If it has run meanwhile, the copy is torn, and its own hook has seen the wait. */
		is_waiting = !is_on_cpu(task) && BPF_CORE_READ(task, sched_info.pcount) == arrivals;
	}
	if (is_snapshot(control, stream)) {
		if (is_waiting && claim_snapshot(state))
			ember_send_draft(task->__state ? PART_BLOCKED : PART_RUNNABLE, period,
			                 false);
		return;
	}
	if (is_waiting)
		send_wait(control, state, stream, &draft->wait);
	if (control->of_type[PROFILE_WALL] >> stream & 1 &&
	    times->arrivals == task->sched_info.pcount)
		count_run(control, times, state, stream,
		          is_waiting ? draft->wait.edges[PART_BLOCKED]
		                     : switched_out_at(times, task, bpf_ktime_get_ns()));
	for (int part = 0; part < PART_COUNT; part++)
		ember_send_draft(part, take_unsampled(&state->samplers[part], period), true);
}

SEC("iter.s/task")
int ember_sweep(struct bpf_iter__task *visit)
{
	struct task_struct *task = visit->task;
	struct control *control = only_entry(&control_map);
	struct draft *draft = only_entry(&draft_map);
	void *ring = only_entry(&ring_holder);
	const struct sweep_order *order = only_entry(&order_map);

	if (!task || !control || !draft || !ring || !order || task->exit_state)
		return 0;
	__u64 stream = stream_index(order->stream);
	bool is_new = !TASK_STORAGE_FIND(task_times, task);
	struct thread_times *times = times_of(control, task);
	/* Had it run since the stream began, its own hook would be tracking it already. */
	if (is_new && times && times->was_blocked && order->only_selects)
		times->resumed_at = control->starts[stream];
	if (!times || !(times->streams >> stream & 1) || order->only_selects)
		return 0;
	if (bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) >= control->wake_threshold)
		return VISIT_AGAIN;

	__u32 cpu = task->thread_info.cpu;
	draft->facts = (struct task_facts){};
	find_ids(control, task, &draft->facts);
	__u32 streams = 1U << stream & filter_passes(&control->cpus, cpu);
	if (!streams_wanting(control, streams, task, &draft->facts))
		return 0;
	begin_record(&draft->record, &draft->facts, RECORD_KERNEL_THREAD);
	draft->record.cpu = cpu;
	draft->record.measure = (struct measure){
		.count = 1, .streams = streams, .type = PROFILE_WALL, .is_pending = true};
	sweep_thread(control, task, times, stream, draft);
	return 0;
}
