/* What the allocator probes and the code that places them both know. */
#pragma once

#include "model/allocator_call.h"
#include "model/jump_operand.h"
#include "sample/bpf/shared.h"

#define MAX_PROBED_PROCESSES 256
#define MAX_TRACKED_BLOCKS 65536

struct heap_parameters {
	__u8 probes_malloc;
};

/* By pid. A probe counts only while its serial is here, since taking it out takes a while. */
struct probed_process {
	__u32 serial;
	__u32 anchor; /* The thread whose end would end the probes. */
	__u32 heap_streams; /* Those that take its runtime's own heap, and not malloc. */
	struct span_layout spans;
};

/* By pid: the state of the probes of a heap of spans. See span_probes.h. */
struct probing_window {
	__u64 hits; /* Open or not. */
	__u64 bytes; /* That its samples stand for. */
	__u32 is_open, has_paused;
};

union probe_cookie {
	struct {
		__u32 serial;
		__u16 length; /* Of the function. */
		__u16 call; /* enum allocator_call */
	};
	struct {
		__u32 serial;
		struct heap_arguments arguments;
	} runtime; /* With CALL_RUNTIME. */
	struct jump_operand operand; /* At an indirect jump. */
	__u64 bits;
};

enum allocation_state {
	ALLOCATION_IN_CALL,
	ALLOCATION_RETURNED,
};

enum heap_notice_kind {
	NOTICE_FORK,
	NOTICE_EXEC,
	NOTICE_ANCHOR_EXIT,
	NOTICE_JUMP,
};

struct heap_notice {
	__u32 kind, pid;
	__u32 trees; /* Those that a new process is in. */
	__u32 unused; /* Older verifiers refuse to send padding. */
	__u64 address; /* The target of a jump. */
	__u64 first_page, distance,
		file_size; /* Of its mapping, how far into it, and of its file. */
};
