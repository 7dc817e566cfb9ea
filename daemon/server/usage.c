#include "server/usage.h"

#include <assert.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/memory.h"

void usage_watch(struct usage *usage, pid_t pid)
{
	AUTO_FREE char *path = format_text("/proc/%d/smaps_rollup", pid);
	AUTO_FREE char *mappings = format_text("/proc/%d/smaps", pid);
	clockid_t clock;

	assert(usage->count < ARRAY_LENGTH(usage->processes));
	if (clock_getcpuclockid(pid, &clock) == 0)
		usage->processes[usage->count++] =
			(struct process_usage){clock, open(path, O_RDONLY | O_CLOEXEC),
		                               open(mappings, O_RDONLY | O_CLOEXEC)};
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

/* Sums Pss over the smaps entries whose header line contains `name`. */
static int64_t sum_pss(int fd, const char *name)
{
	static const char label[] = "\nPss:";
	AUTO_BUFFER struct buffer text = {0};
	int64_t total = 0;

	if (lseek(fd, 0, SEEK_SET) < 0 || buffer_read(&text, fd, 16 * MIB) < 0)
		return 0;
	for (char *at = buffer_text(&text); (at = strstr(at, name)) && (at = strstr(at, label));)
		total += strtoll(at + strlen(label), &at, 10) * KIB;
	return total;
}

struct memory_usage usage_memory(const struct usage *usage)
{
	/* Threads share the descriptors, and so their file offsets. */
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	struct memory_usage memory = {0};

	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < usage->count; i++) {
		memory.own += sum_pss(usage->processes[i].memory_fd, "[rollup]");
		memory.mapped += sum_pss(usage->processes[i].mappings_fd, " anon_inode:");
	}
	pthread_mutex_unlock(&lock);
	return memory;
}
