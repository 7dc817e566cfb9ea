/* For programs on the tracepoints of system calls: which call it is, and which streams list it. */
#pragma once

#include "sample/bpf/task.h"
#include "sample/triggers/syscall/syscall_shared.h"

#ifdef __TARGET_ARCH_arm64
#define IS_IN_32_BIT_CALL(task) ((task)->thread_info.flags >> 22 & 1) /* TIF_32BIT */
#else
#define IS_IN_32_BIT_CALL(task) ((task)->thread_info.status >> 1 & 1) /* TS_COMPAT */
#endif

static __always_inline __u64 current_call(struct task_struct *task, long number)
{
	return (__u64)IS_IN_32_BIT_CALL(task) << 32 | (__u32)number;
}

/* The streams whose --syscall list passes the call. Only syscall and io streams' bits are valid. */
static __always_inline __u32 streams_passing_call(const struct control *control, __u64 call)
{
	__u64 slot = call_slot(call);
	__u32 streams = 0;

	/* Without this the compiler drops the mask that proves the bounds to older verifiers. */
	barrier_var(slot);
	for (int stream = 1; stream < SHARED_STREAMS; stream++)
		streams |= call_list_passes(&SYSCALL_PARAMETERS(control->parameters[stream])->calls,
		                            slot)
		           << stream;
	return streams;
}
