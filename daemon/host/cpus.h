#pragma once

#include <stdbool.h>
#include <stdint.h>

/* One more than the highest number that a CPU can have, also after hotplug. */
int cpus_possible(void);
/* The list is read every second, and opening it costs more than that. -1 is fine to pass on. */
int cpus_open_online_list(void);
/* Sets `online[cpu]` for each of the `count` first CPUs. */
void cpus_online(int list_fd, bool *online, int count);

/* Summed over all CPUs since boot. */
struct cpu_times {
	int64_t busy, steal;
};

struct cpu_times cpu_times_read(void);
