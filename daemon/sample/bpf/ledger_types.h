/* The entries of a ledger: see bpf/ledger.h. This compiles on either side. */
#pragma once

#include "model/exact_counts.h"
#include "sample/bpf/shared.h"

#define LEDGER_ENTRIES 131072
#define LEDGER_OVERFLOW_ENTRIES 4096
#define LEDGER_SUBJECT_LIMIT 48
#define LEDGER_ANY_CPU 0xffffffff

/* Begins each key. What was counted follows: up to LEDGER_SUBJECT_LIMIT bytes, the trigger's own.
 */
struct ledger_account {
	__u64 identity; /* 0 in the overflow. */
	__u64 generation; /* Tells a stream from an earlier one with its number. */
	__u32 streams;
	__u32 cpu;
};

struct ledger_entry {
	struct exact_counts counts;
	__u64 cgroup_token;
	__u64 comm[2], thread[2];
	__u32 pid, tid;
};
