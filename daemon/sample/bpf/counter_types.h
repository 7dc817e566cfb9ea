/* The keys and values of bpf/counters.h. This compiles for BPF and the collector. */
#pragma once

#include "model/exact_counts.h"
#include "sample/bpf/shared.h"

#define COUNTER_ENTRIES 131072
#define COUNTER_OVERFLOW_ENTRIES 4096
#define COUNTED_EVENT_SIZE 48
#define COUNTER_ANY_CPU 0xffffffff

/* Begins each key. The trigger's own description of the event follows. */
struct counter_owner {
	__u64 identity; /* 0 in the overflow map. */
	__u64 generation; /* Tells a stream from an earlier one with its number. */
	__u32 streams;
	__u32 cpu;
};

struct counter_entry {
	struct exact_counts counts;
	__u64 cgroup_token;
	__u64 comm[2], thread[2];
	__u32 pid, tid;
};
