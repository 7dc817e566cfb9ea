/* What is known of one build of the Erlang VM. This compiles for BPF and for the collector. */
#pragma once

#include <linux/types.h>

#define SCHEDULER_PROCESS 168 /* In a scheduler's data, which begins with its registers. */
#define PROCESS_HEAP_TOP 80
#define PROCESS_STACK_TOP 88
#define PROCESS_STACK_END(release) ((release) < 27 ? 136 : 200)

struct beam_layout {
	__u64 variables_start, variables_end;
	__u64 atoms_title;
};
