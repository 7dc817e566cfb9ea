#include "host/cpus.h"

#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"

#define CPU_FOLDER "/sys/devices/system/cpu/"
/* Enough for the worst case: every other CPU of 8,192. */
#define LONGEST_LIST (20 * KIB)

/* Marks the CPUs of a list such as "0-3,6", and returns one more than the highest. */
static int read_cpu_list(char *at, bool *members, int count)
{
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
	AUTO_BUFFER struct buffer text = {0};
	char *list = read_text_file(&text, CPU_FOLDER "possible");

	return MAX(read_cpu_list(list, NULL, 0), sysconf(_SC_NPROCESSORS_CONF));
}

int cpus_open_online_list(void)
{
	return open(CPU_FOLDER "online", O_RDONLY | O_CLOEXEC);
}

void cpus_online(int list_fd, bool *online, int count)
{
	char list[LONGEST_LIST + 1];
	ssize_t size = pread(list_fd, list, LONGEST_LIST, 0);

	list[MAX(size, 0)] = '\0';
	memset(online, false, count);
	/* Without sysfs, assume that every CPU is online. */
	if (read_cpu_list(list, online, count) == 0)
		memset(online, true, count);
}

struct cpu_times cpu_times_read(void)
{
	AUTO_BUFFER struct buffer text = {0};
	int64_t tick = SECOND / sysconf(_SC_CLK_TCK);
	long long user, nice, system, irq, softirq, steal;

	/* Idle and iowait are skipped. NOLINTNEXTLINE(cert-err34-c) */
	if (sscanf(read_text_file(&text, "/proc/stat") ?: "",
	           "cpu %lld %lld %lld %*s %*s %lld %lld %lld", &user, &nice, &system, &irq,
	           &softirq, &steal) != 6)
		return (struct cpu_times){0};
	return (struct cpu_times){(user + nice + system + irq + softirq + steal) * tick,
	                          steal * tick};
}
