/* What the kernel counts for every event, beside the samples. This also compiles for BPF. */
#pragma once

#include <linux/types.h>

struct exact_counts {
	__u64 calls, errors;
	__u64 time, longest; /* In nanoseconds. */
};

/* The names under which a spawn profile counts new tasks. Any other name is a program's. */
#define SPAWNED_THREAD "[thread]"
#define SPAWNED_PROCESS "[process]"

static inline __attribute__((always_inline, unused)) void
exact_counts_add(struct exact_counts *to, const struct exact_counts *more)
{
	to->calls += more->calls;
	to->errors += more->errors;
	to->time += more->time;
	if (more->longest > to->longest)
		to->longest = more->longest;
}
