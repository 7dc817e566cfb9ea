#include "host/cpus.h"

#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"

/* Marks the CPUs of a list such as "0-3,6", and returns one more than the highest. */
static int read_cpu_list(const char *name, bool *members, int count)
{
	AUTO_BUFFER struct buffer text = {0};
	char *at = read_text_file(&text, "/sys/devices/system/cpu/%s", name);
	long last = -1;

	while (at && *at >= '0' && *at <= '9') {
		long first = strtol(at, &at, 10);
		last = *at == '-' ? strtol(at + 1, &at, 10) : first;
		for (long cpu = first; cpu <= last && cpu < count; cpu++)
			members[cpu] = true;
		at += *at == ',';
	}
	return last + 1;
}

int cpus_possible(void)
{
	return MAX(read_cpu_list("possible", NULL, 0), sysconf(_SC_NPROCESSORS_CONF));
}

void cpus_online(bool *online, int count)
{
	memset(online, false, count);
	/* Without sysfs, every CPU is worth a try. */
	if (read_cpu_list("online", online, count) == 0)
		memset(online, true, count);
}

struct cpu_times cpu_times_read(void)
{
	enum {
		USER,
		NICE,
		SYSTEM,
		IDLE,
		IOWAIT,
		IRQ,
		SOFTIRQ,
		STEAL,
		COLUMNS
	};
	AUTO_BUFFER struct buffer text = {0};
	char *at = read_text_file(&text, "/proc/stat");
	struct cpu_times times = {0};

	if (!at || !(at = strchr(at, ' ')))
		return times;
	for (int column = 0; column < COLUMNS; column++) {
		int64_t time = strtoll(at, &at, 10) * (SECOND / sysconf(_SC_CLK_TCK));
		if (column != IDLE && column != IOWAIT)
			times.busy += time;
		if (column == STEAL)
			times.steal = time;
	}
	return times;
}
