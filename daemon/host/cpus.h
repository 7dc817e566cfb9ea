#pragma once

#include <stdbool.h>
#include <stdint.h>

/* One more than the highest number that a CPU can have, also after hotplug. */
int cpus_possible(void);
/* Sets `online[cpu]` for each of the `count` first CPUs. */
void cpus_online(bool *online, int count);

/* Summed over all CPUs since boot. */
struct cpu_times {
	int64_t busy, steal;
};

struct cpu_times cpu_times_read(void);
