/* Which of a thread's memory holds its stack, and the copy of that into a record. */
#pragma once

#include "sample/bpf/signal_stack.h"

#define RED_ZONE 128
/* The kernel keeps this much free below the main stack, so nothing else can lie within it. */
#define MAIN_STACK_REACH (128ULL << 20)
#define THREAD_STACK_REACH (64ULL << 20)
/* For fibers, whose stack bounds are unknown. */
#define UNKNOWN_STACK_COPY (32 * 1024)
#define LONGEST_FIRST_STACK (STACK_COPY_LIMIT - UNKNOWN_STACK_COPY)

struct stack_extent {
	__u64 start, end;
	/*
	 * 0 for a single stack. When the copy joins two (from a signal stack or a scheduler's own),
	 * this packs two values: the distance to the second stack, a multiple of PAGE, and in the
	 * low bits the number of pages copied before the jump. `end` has that distance subtracted.
	 */
	__u64 jump;
};

static __always_inline __u64 stack_end(struct task_struct *task, __u64 pointer)
{
	__u64 main_end = task->mm->start_stack + 2 * sizeof(__u64);
	__u64 thread_end = thread_pointer(task) ?: thread_pointer_32_bit(task);

	if (main_end - pointer < MAIN_STACK_REACH)
		return main_end;
	/* The C library keeps a thread's descriptor above its stack. */
	if (thread_end - pointer < THREAD_STACK_REACH)
		return thread_end;
	return ((pointer - RED_ZONE) & -PAGE) + UNKNOWN_STACK_COPY;
}

static __always_inline void add_second_stack(struct stack_extent *extent, __u64 pointer, __u64 end)
{
	__u64 top = (extent->end + PAGE - 1) & -PAGE;
	__u64 distance = ((pointer - RED_ZONE) & -PAGE) - top;

	extent->jump = distance + (top - (extent->start & -PAGE)) / PAGE;
	extent->end = end - distance;
}

/* `other` is NULL or `task`, as for read_user(). */
static __always_inline struct stack_extent find_extent(struct task_struct *task,
                                                       struct task_struct *other, __u64 pointer)
{
	struct stack_extent extent = {.start = pointer - RED_ZONE};
	__u64 bottom = task->sas_ss_sp;
	__u64 top = bottom + task->sas_ss_size;

	if (pointer - bottom >= top - bottom) {
		extent.end = stack_end(task, pointer);
		return extent;
	}
	extent.end = top;
	if (top - pointer > LONGEST_FIRST_STACK)
		return extent;
	pointer = other ? interrupted_stack_pointer(other, bottom, top)
	                : ember_interrupted_stack_pointer(bottom, top);
	if (pointer)
		add_second_stack(&extent, pointer, stack_end(task, pointer));
	return extent;
}

/*
 * One unreadable page fails a whole read, and stack pages that were never touched are unreadable.
 * So a failed read is repeated page by page, and such pages arrive as zeros. The end of the
 * capacity may be `reserved` for a snapshot.
 */
static __always_inline void copy_stack(struct task_struct *other, struct sample_record *record,
                                       struct stack_extent extent, __u64 capacity, __u64 reserved)
{
	__u64 size = extent.end - extent.start + is_below(0, extent.jump % PAGE) * (capacity + 1);

	barrier_var(size);
	if (size <= capacity && read_user(other, record->stack, size, extent.start) == 0) {
		record->stack_start = extent.start;
		record->stack_size = size;
		return;
	}

	__u64 start = extent.start & -PAGE;
	record->stack_start = start;
	/*
	 * A stack that is too large often has one huge frame, so copy both ends and skip the
	 * middle.
	 */
	__u64 whole = (extent.end - start + PAGE - 1) & -PAGE;
	__u64 is_single = is_below(extent.jump % PAGE, 1);
	__u64 room = capacity - reserved;
	record->stack_gap = (extent.jump & -PAGE) + (whole - room) * is_below(room, whole) *
	                                                    is_single *
	                                                    (capacity == STACK_COPY_LIMIT);
	record->stack_gap_offset = extent.jump % PAGE * PAGE + is_single * STACK_COPY_NEAR;
	for (__u64 done = 0; done < capacity && start + done < extent.end; done += PAGE) {
		__u64 gap = record->stack_gap * is_below(record->stack_gap_offset, done + 1);
		if (read_user(other, record->stack + done, PAGE, start + done + gap) == 0)
			record->stack_size = done + PAGE;
	}
}
