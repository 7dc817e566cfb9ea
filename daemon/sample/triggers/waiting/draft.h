/* Builds the sample of a waiting thread from another task, during a sweep. */
#pragma once

#include "sample/bpf/task_storage.h"
#include "sample/triggers/waiting/scheduler.h"
#include "sample/triggers/waiting/wait_detail.h"

#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_NOLOAD 0x400
#define TASK_RTLOCK_WAIT 0x1000 /* For a spin lock, which sleeps under PREEMPT_RT. */
#define SEMAPHORE_WRITER_OR_WAITERS 0x3
#define VISIT_AGAIN 1

/*
 * The record is built here first: reading another process may sleep, which must not happen while a
 * ring reservation is held.
 */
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

/* Reading a process's memory takes its mmap_lock, which the stuck thread itself may hold. */
static __always_inline bool is_memory_locked(struct task_struct *task)
{
	/* Under PREEMPT_RT the count of readers is negative until a writer comes. */
	if (is_real_time_kernel())
		return BPF_CORE_READ(task, mm, mmap_lock.rwbase.readers.counter) >= 0;
	return BPF_CORE_READ(task, mm, mmap_lock.count.counter) & SEMAPHORE_WRITER_OR_WAITERS;
}

static __always_inline bool is_uninterruptible(struct task_struct *task)
{
	return (task->__state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE ||
	       task->__state & TASK_RTLOCK_WAIT;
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
	detail->is_uninterruptible = is_uninterruptible(task);
	struct stack_extent extent = {};
	if (is_memory_locked(task)) {
		detail->call = -1;
	} else {
		extent = find_extent(task, task, saved_register(saved, SAVED_SP));
		describe_block(task, task, detail);
	}
	if (record->context != RECORD_USER)
		return;
	copy_user_state(task, task, record, extent, STACK_COPY_LIMIT, 0);
	undo_uprobe_trap(task, task, &draft->facts, record);
}

/* Not static, so that it is verified once. */
__noinline int ember_send_draft(__u32 part, __u64 weight, __u32 is_unsampled)
{
	struct control *control = only_entry(&control_map);
	struct draft *draft = only_entry(&draft_map);
	void *ring = control ? own_ring(control) : NULL;

	if (!weight || !control || !draft || !ring)
		return 0;
	struct sample_record *record = &draft->record;
	struct wait_detail *detail = (struct wait_detail *)record->measure.detail;
	__u64 size = is_unsampled ? 0 : record->stack_size;
	detail->part = part;
	detail->is_unsampled = is_unsampled;
	record->measure.weight = weight;
	record->measure.count = is_unsampled ? 0 : part_length(&draft->wait, part);
	record->time = bpf_ktime_get_ns();
	barrier_var(size);
	if (size > STACK_COPY_LIMIT ||
	    bpf_ringbuf_output(ring, record, sizeof(*record) + size, BPF_RB_NO_WAKEUP) != 0)
		count_loss(control, record->measure.streams, weight);
	return 0;
}
