/* What the sweep writes for each process. This compiles for BPF and the collector. */
#pragma once

#include "sample/bpf/shared.h"

struct resident_entry {
	struct task_facts facts;
	__u64 pages;
	__u64 age; /* In nanoseconds. */
};
