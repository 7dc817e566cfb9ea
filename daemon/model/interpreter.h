/* How one build of an interpreter is read. This compiles for BPF and for the collector. */
#pragma once

#include <linux/types.h>

struct interpreter_layout {
	__u16 number; /* The sampler's, by which a snapshot refers to it. */
	__u16 version; /* 0 if it is refused. */
	__u16 runtime; /* Its number in ember/runtime_table.h, or 0. */
	__u16 thread_local_size; /* Of the file's block in each thread. */
	/* The address of the file's dynamic section, which tells it from a process's other files.
	 */
	__u64 dynamic;
	/* In the executable, from the program headers to that section. A forked process has not
	 * touched the headers, and BPF cannot read what is not resident. */
	__u64 headers_to_dynamic;
	__u64 own[16]; /* The runtime's offsets, and its variables' addresses in the file. */
};

/* What a process runs. */
struct interpreter {
	__u8 runtime;
	__u8 gap; /* enum gap_reason: why its frames cannot be read, if that is known. */
	__u16 layout;
};

/* In place of a load bias, which is what a process adds to the addresses in a file. */
#define UNKNOWN_BIAS 1
