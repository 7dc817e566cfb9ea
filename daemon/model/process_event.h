/* What the kernel tells of processes and their code. `name` lasts until the next record is read. */
#pragma once

#include <stdint.h>

enum process_event_kind {
	EVENT_FORK, /* A new thread if `pid` equals `parent_pid`. */
	EVENT_EXEC,
	EVENT_RENAME,
	EVENT_EXIT, /* Of one thread. */
	EVENT_MAP, /* Executable memory, which replaces whatever it overlaps. */
	EVENT_KERNEL_SYMBOL, /* Code that the kernel generated, such as a BPF program. */
	EVENT_RECORDS_LOST, /* `size` is how many. */
	EVENT_KERNEL_SYMBOL_FREED,
};

struct file_identity {
	uint64_t device, inode;
	uint64_t generation; /* Tells reuses of an inode number apart; 0 if unknown. */
};

struct process_event {
	enum process_event_kind kind;
	int64_t time; /* CLOCK_MONOTONIC */
	uint32_t pid, tid;
	uint32_t parent_pid, parent_tid;
	uint64_t start, size, offset;
	struct file_identity file;
	const char *name; /* Of the thread, the mapped file or the symbol. */
};
