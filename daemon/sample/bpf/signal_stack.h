/* From a handler on an alternate signal stack to the stack of the code that it interrupted. */
#pragma once

#include "sample/bpf/control_map.h"

/* `other` is the task to read, or NULL for the running one. Only sleepable BPF can read another. */
static __always_inline long read_user(struct task_struct *other, void *to, __u32 size, __u64 from)
{
	if (other)
		return bpf_copy_from_user_task(to, size, (void *)from, other, 0);
	return bpf_probe_read_user(to, size, (void *)from);
}

/* 0 if it cannot be read. */
static __always_inline __u64 user_word(struct task_struct *other, __u64 address, __u32 size)
{
	__u64 word = 0;

	read_user(other, &word, size, address);
	return word;
}

/*
 * The kernel puts the first signal's frame at the top of the signal stack, below vector registers
 * whose size depends on the CPU and the thread. So the frame is sought downward, in steps of its
 * alignment. saved_stack_pointer() gives 0 unless the frame is at this place.
 */
#ifdef __TARGET_ARCH_arm64
#define SIGNAL_FRAME_STEP 16
#define SIGNAL_FRAME_NEAREST 4688 /* sizeof(struct rt_sigframe) */
#define SIGNAL_FRAME_STEPS 640

/* After the siginfo comes a ucontext, which describes the signal stack itself. */
static __always_inline __u64 saved_stack_pointer(struct task_struct *other, __u64 place,
                                                 __u64 bottom, __u64 top)
{
	if (user_word(other, place + 144, 8) != bottom ||
	    user_word(other, place + 160, 8) != top - bottom)
		return 0;
	return user_word(other, place + 560, 8);
}
#else
#define SIGNAL_FRAME_STEP 64
#define SIGNAL_FRAME_NEAREST 512 /* The FXSAVE area. */
#define SIGNAL_FRAME_STEPS 192
#define I386_FSAVE_SIZE 112

/* `place` is where the vector registers would be. The sigcontext below them holds their address. */
static __always_inline __u64 saved_stack_pointer(struct task_struct *other, __u64 place,
                                                 __u64 bottom, __u64 top)
{
	if (user_word(other, place - 224, 8) == place)
		return user_word(other, place - 288, 8);
	if (place >> 32)
		return 0;
	/* A 32-bit frame, with a siginfo or without. */
	if (user_word(other, place - 148, 4) == place - I386_FSAVE_SIZE)
		return user_word(other, place - 196, 4);
	if (user_word(other, place - 768, 4) == place - I386_FSAVE_SIZE)
		return user_word(other, place - 816, 4);
	return 0;
}
#endif

/* The stack pointer at the signal that entered this signal stack, or 0. */
static __always_inline __u64 interrupted_stack_pointer(struct task_struct *other, __u64 bottom,
                                                       __u64 top)
{
	__u64 place = (top - SIGNAL_FRAME_NEAREST) & -SIGNAL_FRAME_STEP;

	for (int i = 0; i < SIGNAL_FRAME_STEPS; i++, place -= SIGNAL_FRAME_STEP) {
		__u64 pointer = saved_stack_pointer(other, place, bottom, top);
		if (pointer)
			return pointer;
	}
	return 0;
}

/* Not static, so that it is verified once. */
__noinline __u64 ember_interrupted_stack_pointer(__u64 bottom, __u64 top)
{
	return interrupted_stack_pointer(NULL, bottom, top);
}
