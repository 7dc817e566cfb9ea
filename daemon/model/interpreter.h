/* How one build of an interpreter is read. This compiles for BPF and for the collector. */
#pragma once

#include <linux/types.h>

struct interpreter_layout {
	__u16 number; /* Assigned by the sampler. Snapshots refer to the layout by it. */
	__u16 version; /* 0 if this build is not supported. */
	__u16 runtime; /* Its number in ember/runtime_table.h, or 0. */
	__u16 thread_local_size; /* The size of the file's TLS block. */
	/* The address of the file's dynamic section, which identifies it in the loader's list. */
	__u64 dynamic;
	/*
	 * The distance from the executable's program headers to its dynamic section. BPF cannot
	 * read the headers for it: after a fork they are not resident.
	 */
	__u64 headers_to_dynamic;
	__u64 own[16]; /* The runtime's offsets, and its variables' addresses in the file. */
};

/* The interpreter that a process runs. */
struct interpreter {
	__u8 runtime;
	__u8 gap; /* enum gap_reason: why its frames cannot be read, if that is known. */
	__u16 layout;
};

/* Means that the load bias (what a process adds to a file's addresses) is not known. */
#define UNKNOWN_BIAS 1
