/* Definitions that the BPF programs of --event and the collector share. */
#pragma once

#include "model/probe_action.h"
#include "sample/bpf/shared.h"

/* What a hit is taken to cost, in nanoseconds. BPF cannot time the trap that leads to it. */
#define USER_HIT_COST 5000
#define KERNEL_HIT_COST 200

/* For each stream. */
struct probe_state {
	__u64 begun, ended;
	__u32 max_overhead; /* In percent; 0 for no limit. */
	__u32 hot_tid; /* If not 0, this thread passed the limit, and the probes no longer count. */
	__u32 serial; /* 0 while the stream has no probes. */
};
