/* Sends the running task's registers and stacks to the collector. Every trigger ends here. */
#pragma once

#include "sample/bpf/labels.h"
#include "sample/bpf/own_ring.h"
#include "sample/bpf/snapshot.h"
#include "sample/bpf/stack_copy.h"
#include "sample/bpf/uprobe_trap.h"

/*
 * A program counts as seen for up to 2^32 ns, about 4 s: less than the collector keeps an unused
 * file open.
 */
#define SEEN_LIFETIME_SHIFT 32
#define STAGE_LIFETIME_SHIFT 38 /* About 5 minutes. */
#define JIT_AGE_SHIFT 26 /* Steps of 67 ms. */
#define JIT_AGE_STEPS 8
#define FIRST_STAGE 20000000ULL
#define YOUNG_PROCESS 10000000000ULL
/* Time enough for the collector to have seen a new program's first samples. */
#define UNSEEN_PROCESS 2000000000ULL

/* Reads one register at a time, since a BPF program and all that it calls share 512 stack bytes. */
static __always_inline __u64 saved_register(const __u64 *saved, int place)
{
	__u64 value;

	bpf_probe_read_kernel(&value, sizeof(value), saved + place);
	return value;
}

static __always_inline __u8 find_context(struct task_struct *task, const struct task_facts *facts,
                                         const __u64 *saved)
{
	if (task->pid == 0)
		return RECORD_IDLE;
	if (facts->pid == 0)
		return task->flags & PF_EXITING ? RECORD_EXIT : RECORD_OUTSIDE;
	/* io_uring's workers belong to a process, but never run in it. */
	if (task->flags & PF_KTHREAD || saved_register(saved, SAVED_IP) == 0)
		return RECORD_KERNEL_THREAD;
	if (!task->mm)
		return RECORD_EXIT;
	return BPF_CORE_READ_BITFIELD(task, in_execve) ? RECORD_EXEC : RECORD_USER;
}

static __always_inline __u32 program_token(struct task_struct *task)
{
	struct inode *inode = task->mm->exe_file->f_inode;

	return mix(mix(mix(0, inode->i_ino), inode->i_generation), inode->i_size);
}

/* Gives 1 the first time that `what` is seen in each time `step`, and otherwise 0. */
static __always_inline __u64 is_unseen(struct control *control, __u64 what, __u64 step)
{
	__u64 *slot = &control->seen[what % SEEN_SLOTS];
	__u64 key = mix(what, step) >> 1;
	__u64 before = *slot;

	*slot = key;
	return is_below(0, before ^ key);
}

/*
 * Whether to wake the collector now. A short process exits before the next regular drain, and its
 * files may then be out of reach.
 */
static __always_inline bool is_new_program(struct control *control,
                                           const struct sample_record *record, __u64 age)
{
	__u64 program = mix(record->cgroup_token, record->program);
	/*
	 * Every few minutes, also wake at later ages of the process: code that it has moved can be
	 * checked only while it lives.
	 */
	__u64 stage = is_below(FIRST_STAGE, age) + is_below(4 * FIRST_STAGE, age) +
	              is_below(16 * FIRST_STAGE, age);
	__u64 is_new =
		is_unseen(control, mix(program, stage), record->time >> STAGE_LIFETIME_SHIFT);

	/* A JIT process writes its own files at start-up, so wake for each one, several times. */
	if (age >> JIT_AGE_SHIFT < JIT_AGE_STEPS &&
	    notes_on(control, record->program)->generates_code == record->program)
		program = mix(mix(program, record->pid), 1 + (age >> JIT_AGE_SHIFT));
	return is_new | is_unseen(control, program, record->time >> SEEN_LIFETIME_SHIFT);
}

/*
 * Whether to take the kernel's frame-pointer walk too. Without frame pointers it ends in a page
 * fault, which costs a third of a sample. So it is taken only where the stack copy may fall short,
 * and for all samples of a program that allocates its own stacks, since only frame pointers may
 * lead from the thread's stack to those.
 */
static __always_inline bool wants_callchain(struct control *control,
                                            const struct sample_record *record,
                                            struct stack_extent extent, __u64 capacity)
{
	struct program_notes *notes = notes_on(control, record->program);
	bool end_is_unknown = extent.end - (extent.start & -PAGE) == UNKNOWN_STACK_COPY;

	if (end_is_unknown)
		notes->leaves_copy = record->program;
	return capacity == 0 || capacity == STACK_COPY_LIMIT || extent.jump ||
	       notes->leaves_copy == record->program;
}

static __always_inline __u8 callchain_depth(long bytes)
{
	return bytes > 0 ? (__u64)bytes / sizeof(__u64) : 0;
}

static __always_inline void count_loss(struct control *control, __u32 streams, __u64 weight)
{
	for (int stream = 0; stream < STREAM_COUNT; stream++) {
		__u64 is_lost = streams >> stream & 1;
		__sync_fetch_and_add(&control->lost_weights[stream], is_lost * weight);
		__sync_fetch_and_add(&control->lost[stream], is_lost);
	}
}

/* Fills in the header, with all stacks empty. The caller sets `measure`. */
static __always_inline void begin_record(struct sample_record *record,
                                         const struct task_facts *facts, __u8 kind)
{
	record->time = bpf_ktime_get_ns();
	record->identity = facts->identity;
	record->cgroup_token = facts->cgroup_token;
	record->pid = facts->pid;
	record->tid = facts->tid;
	record->cpu = bpf_get_smp_processor_id();
	record->context = kind;
	record->stack_gap = record->stack_size = 0;
	record->kernel_depth = record->user_depth = 0;
	record->has_snapshot = false;
	record->labels_size = record->has_unread_labels = 0;
	__builtin_memcpy(record->comm, facts->comm, sizeof(record->comm));
	__builtin_memcpy(record->thread, facts->thread, sizeof(record->thread));
}

static __always_inline void undo_uprobe_trap(struct task_struct *task, struct task_struct *other,
                                             const struct task_facts *facts,
                                             struct sample_record *record)
{
	__u64 *registers = record->registers;
	__u16 code;

	/* `utask` is set only in a thread that has hit a uprobe. */
	if (!bpf_core_field_exists(task->utask) || !task->utask)
		return;
	if (!facts->is_in_user_mode && record->stack_size &&
	    read_user(other, &code, sizeof(code), registers[SAVED_IP] - 1) == 0)
		undo_breakpoint(code, registers);
	undo_step_out_of_line(task->utask, registers);
}

/* `other` is NULL or `task`, as for read_user(). */
static __always_inline void copy_user_state(struct task_struct *task, struct task_struct *other,
                                            struct sample_record *record,
                                            struct stack_extent extent, __u64 capacity,
                                            __u64 reserved)
{
	bpf_probe_read_kernel(record->registers, sizeof(record->registers),
	                      (void *)bpf_task_pt_regs(task));
	record->program = program_token(task);
	copy_stack(other, record, extent, capacity, reserved);
}

/*
 * Each reservation is tested for NULL only once: older verifiers follow both sides of a second
 * test, and report a leak.
 */
#define RESERVE_IF(fits, bytes)                                                   \
	if (fits) {                                                               \
		capacity = (bytes);                                               \
		record = bpf_ringbuf_reserve(ring, sizeof(*record) + (bytes), 0); \
		if (record)                                                       \
			goto reserved;                                            \
	}

/* The size of a reservation must be a constant, so sizes come in classes. */
#define RESERVE_CLASS(smaller, bytes) RESERVE_IF(needed > (smaller) && needed <= (bytes), bytes)

/*
 * `attachment`, of a constant size, is sent in place of the kernel stack. The trigger's `amend`
 * reads it from there.
 */
static __always_inline void emit_sample_with(void *context, struct control *control,
                                             struct task_struct *task,
                                             const struct task_facts *facts,
                                             const struct measure *measure, const void *attachment,
                                             __u32 attachment_size)
{
	const __u64 *saved = (const __u64 *)bpf_task_pt_regs(task);
	struct sample_record *record = NULL;
	void *ring = own_ring(control);
	__u64 capacity = 0;

	if (!ring)
		return;
	__u8 kind = find_context(task, facts, saved);
	struct stack_extent extent = {};
	__u64 snapshot_size = 0;
	if (kind == RECORD_USER) {
		extent = find_extent(task, NULL, saved_register(saved, SAVED_SP));
		snapshot_size = (__u32)ember_take_snapshot(
			program_token(task), thread_pointer(task),
			mix(task->group_leader->start_time, task->self_exec_id));
		snapshot_size = (__u32)ember_add_labels(program_token(task), facts->pid,
		                                        snapshot_size, &extent);
	}
	__u8 has_unread_labels = snapshot_size >> LABELS_UNREAD_BIT;
	snapshot_size &= (1 << LABELS_UNREAD_BIT) - 1;
	__u64 needed = room_with_snapshot(extent.end - (extent.start & -PAGE), snapshot_size);

	RESERVE_CLASS(0, 8 * 1024)
	RESERVE_CLASS(8 * 1024, 16 * 1024)
	RESERVE_CLASS(16 * 1024, 32 * 1024)
	RESERVE_CLASS(32 * 1024, 64 * 1024)
	RESERVE_IF(needed > 64 * 1024, STACK_COPY_LIMIT)
	if (needed > 0)
		__sync_fetch_and_add(&control->ring_pressure, 1);
	/* In a nearly full ring, a sample without its stack is better than none. */
	RESERVE_IF(true, 0)
	ember_drop_snapshot(snapshot_size);
	count_loss(control, measure->streams, measure->weight);
	return;

reserved:
	begin_record(record, facts, kind);
	record->measure = *measure;
	record->has_unread_labels = has_unread_labels;
	if (attachment_size)
		bpf_probe_read_kernel(record->kernel, attachment_size, attachment);
	else if (!facts->is_in_user_mode)
		record->kernel_depth = callchain_depth(
			bpf_get_stack(context, record->kernel, sizeof(record->kernel), 0));

	bool wake = is_half_full(ring);
	wake |= measure->is_urgent;
	if (kind == RECORD_USER) {
		copy_user_state(task, NULL, record, extent, capacity,
		                is_below(0, snapshot_size) * SNAPSHOT_AREA);
		undo_uprobe_trap(task, NULL, facts, record);
		__u64 age = record->time - task->group_leader->start_time;
		/* A young process with threads may be a native runtime, not yet recognised. */
		if (wants_callchain(control, record, extent, capacity) ||
		    (age < UNSEEN_PROCESS && task->signal->nr_threads > 1))
			record->user_depth = callchain_depth(bpf_get_stack(
				context, record->user, sizeof(record->user), BPF_F_USER_STACK));
		wake |= age < YOUNG_PROCESS && is_new_program(control, record, age);
		if (snapshot_size)
			wake |= copy_snapshot(record, capacity);
	}
	bpf_ringbuf_submit(record, wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

static __always_inline void emit_sample(void *context, struct control *control,
                                        struct task_struct *task, const struct task_facts *facts,
                                        const struct measure *measure)
{
	emit_sample_with(context, control, task, facts, measure, NULL, 0);
}
