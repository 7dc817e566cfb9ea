/* What the daemon's three processes cost. */
#pragma once

#include <stdint.h>
#include <sys/types.h>
#include <time.h>

struct usage {
	struct process_usage {
		clockid_t clock;
		int memory_fd, mappings_fd;
	} processes[3];
	size_t count;
};

/* Call this while still privileged: the processes' memory figures are closed to the server. */
void usage_watch(struct usage *usage, pid_t pid);

int64_t usage_cpu_time(const struct usage *usage);

struct memory_usage {
	int64_t own; /* The proportional set size, so that shared pages count once. */
	/* The part of `own` in rings and BPF maps, also counted as kernel memory. */
	int64_t mapped;
};

struct memory_usage usage_memory(const struct usage *usage);
