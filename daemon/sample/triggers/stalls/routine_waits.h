/*
 * Most long waits are routine: idle, or those of a poller past its rate. Classifying one takes
 * microseconds on a CPU that has just woken, so a thread remembers where its last routine wait was.
 * Of further waits like it, only one in ROUTINE_ONE_IN is examined, and stands for all.
 */
#pragma once

#include "sample/triggers/stalls/wait_choice.h"

#define ROUTINE_ONE_IN 8
#define ERA_SHIFT 39 /* 9 minutes */
#define ROUTINE_LENGTH_SHIFT 25 /* 34 ms */
/* A thread that then waits longer than this for a CPU is always examined. */
#define ROUTINE_QUEUE_TIME MILLISECOND

/* The verifier refuses a direct load that is wider than its field. */
#ifdef __TARGET_ARCH_arm64
#define CALL_NUMBER(saved) (*(const __u32 *)&(saved)[SAVED_CALL])
#else
#define CALL_NUMBER(saved) ((__u32)(saved)[SAVED_CALL])
#endif

/*
 * A hash of where the thread waits. `era` changes it when a signature's class has changed, and
 * every few minutes, so that a later incident in the same place starts afresh.
 */
static __always_inline __u16 place_of_wait(struct task_struct *task, __u32 era)
{
	const __u64 *saved = (const __u64 *)bpf_task_pt_regs(task);

	return mix(mix(saved[SAVED_SP] + era, CALL_NUMBER(saved)),
	           saved[SAVED_IP] << 1 | BPF_CORE_READ_BITFIELD(task, in_iowait)) >>
	       48;
}

static __noinline void remember_routine(struct wait_record *record, const struct choice *choice,
                                        __u32 era)
{
	record->routine =
		(struct routine_wait){place_of_wait(bpf_get_current_task_btf(), era),
	                              lesser(choice->length >> ROUTINE_LENGTH_SHIFT, 0x7fff),
	                              choice->class == CLASS_PASSIVE};
}

/* A thread with short waits between its stalls is no poller: its upstream may have recovered. */
static __always_inline void end_polling(struct wait_record *record)
{
	if (record->routine.is_polling)
		record->routine = (struct routine_wait){0};
}

/* A wait of over twice the usual length may be an incident, and a listed one has to be ended. */
static __always_inline bool is_routine(const struct wait_record *record, __u64 length, __u32 era)
{
	struct task_struct *task = bpf_get_current_task_btf();

	return length >> ROUTINE_LENGTH_SHIFT <= 2U * record->routine.length && !record->reported &&
	       most_ready(&record->counters, task, 0) < ROUTINE_QUEUE_TIME &&
	       record->routine.place == place_of_wait(task, era);
}
