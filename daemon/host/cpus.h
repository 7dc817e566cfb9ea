#pragma once

#include <stdbool.h>
#include <stdint.h>

/* One more than the highest number that a CPU can have, also after hotplug. */
int cpus_possible(void);
/*
 * The list is read every second and kept open, since opening it costs more than reading it. A
 * result of -1 may be passed to cpus_online.
 */
int cpus_open_online_list(void);
/* Sets `online[cpu]` for each of the `count` first CPUs. */
void cpus_online(int list_fd, bool *online, int count);

/* Summed over all CPUs since boot. */
struct cpu_times {
	int64_t busy, steal;
};

struct cpu_times cpu_times_read(void);
