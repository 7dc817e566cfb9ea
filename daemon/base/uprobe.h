/* What it takes to probe a process's allocator: where, and who may place the probe. */
#pragma once

#include "base/allocator_call.h"
#include "base/intern.h"
#include "base/memory.h"

/*
 * From the collector to the supervisor, in a packet that brings the open file. The answer is an
 * int, 0 or -errno, and with 0 a perf event. The probe lasts until that is closed.
 */
struct uprobe_request {
	uint64_t offset;
	uint32_t tid; /* The probe is in this thread's memory alone, so it sees all of its process.
	               */
	uint32_t is_return;
};

struct allocator_function {
	uint64_t offset, length;
	enum allocator_call call;
	bool has_returns; /* For CALL_NEW: they are among those of its file. */
};

struct allocator_file {
	int fd;
	VECTOR(struct allocator_function) functions;
	VECTOR(uint64_t) returns; /* The offsets of the instructions by which CALL_NEW returns. */
};

struct allocator_files {
	struct allocator_file *items;
	size_t count, capacity;
};

struct prober {
	int supervisor_fd;
	/* See process/allocators.h, which lies a layer above the triggers. */
	bool (*find)(uint32_t tid, struct intern *seen, struct allocator_files *ret);
};
