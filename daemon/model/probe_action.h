/* What one probe of --event does when it fires. It is its BPF cookie, and compiles for BPF too. */
#pragma once

#include <linux/types.h>

/* Offsets in struct pt_regs. The lists are of the first six arguments. */
#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#define C_ARGUMENT_OFFSETS 0, 8, 16, 24, 32, 40
#define GO_ARGUMENT_OFFSETS C_ARGUMENT_OFFSETS
#define RESULT_OFFSET 0
#define GOROUTINE_OFFSET 224
#define LINK_REGISTER_OFFSET 240
#else
#define C_ARGUMENT_OFFSETS 112, 104, 96, 88, 72, 64
#define GO_ARGUMENT_OFFSETS 80, 40, 88, 112, 104, 72
#define RESULT_OFFSET 80
#define GOROUTINE_OFFSET 8
#endif

enum probe_value {
	PROBE_COUNT, /* `number` events, each of size 1. */
	PROBE_LATENCY,
	PROBE_CONSTANT, /* `number` */
	PROBE_IN_CONTEXT, /* A register or a tracepoint's field, at the offset `number`. */
	PROBE_IN_MEMORY, /* `number` bytes from where the register `base` points. */
	PROBE_ARGUMENT, /* For fentry: the argument with the index `number`. */
	PROBE_RESULT, /* For fexit: the return value. */
};

/* The key that matches the hit at the start of an interval with the hit at its end. */
enum probe_pairing {
	PAIRED_BY_NOTHING, /* Each hit is an event. */
	PAIRED_BY_THREAD,
	PAIRED_BY_FRAME, /* SP and return address, so fibers may change threads. */
	PAIRED_BY_GO_FRAME, /* The goroutine and its stack depth, as Go moves stacks. */
};

union probe_action {
	struct {
		__s32 number;
		__u8 base; /* The register's index in struct pt_regs. */
		__u8 value : 3, size_shift : 2, is_signed : 1, pairing : 2;
		__u8 begins : 1, ends : 1, is_in_process : 1, stream : 5;
		/* Tells this capture from an earlier one on the stream, whose probes may linger. */
		__u8 serial;
	};
	__u64 bits;
};
_Static_assert(sizeof(union probe_action) == 8, "it is a cookie");
