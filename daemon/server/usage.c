#include "server/usage.h"

#include <assert.h>
#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"

void usage_watch(struct usage *usage, pid_t pid)
{
	AUTO_FREE char *path = format_text("/proc/%d/smaps_rollup", pid);
	clockid_t clock;

	assert(usage->count < ARRAY_LENGTH(usage->processes));
	if (clock_getcpuclockid(pid, &clock) == 0)
		usage->processes[usage->count++] =
			(struct process_usage){clock, open(path, O_RDONLY | O_CLOEXEC)};
}

int64_t usage_cpu_time(const struct usage *usage)
{
	int64_t total = 0;
	struct timespec time;

	for (size_t i = 0; i < usage->count; i++)
		if (clock_gettime(usage->processes[i].clock, &time) == 0)
			total += timespec_nanoseconds(time);
	return total;
}

int64_t usage_memory(const struct usage *usage)
{
	static const char label[] = "\nPss:";
	int64_t total = 0;

	for (size_t i = 0; i < usage->count; i++) {
		char text[512] = "";
		if (pread(usage->processes[i].memory_fd, text, sizeof(text) - 1, 0) < 0)
			continue;
		const char *line = strstr(text, label);
		if (line)
			total += strtoll(line + strlen(label), NULL, 10) * KIB;
	}
	return total;
}
