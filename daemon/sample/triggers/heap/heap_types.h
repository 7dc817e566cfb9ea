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

/* Keyed by pid. Removing a probe takes a while, so a hit counts only if its serial matches. */
struct probed_process {
	__u32 serial;
	__u32 anchor; /* The thread that the probes were opened on. They end with it. */
	__u32 heap_streams; /* The streams that sample the runtime's heap instead of malloc. */
	struct span_layout spans;
};

/* By pid: the state of the probes of a runtime's heap. See windowed_probes.h. */
struct probing_window {
	__u64 hits; /* Counted even while the window is closed. */
	__u64 bytes; /* The total weight of the window's samples. */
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
	__u32 trees; /* The streams whose process tree a new process is in. */
	__u32 unused; /* Older verifiers refuse to send padding. */
	__u64 address; /* The target of a jump. */
	/* The mapping's page offset, the target's offset in the mapping, and the file's size. */
	__u64 first_page, distance, file_size;
};
