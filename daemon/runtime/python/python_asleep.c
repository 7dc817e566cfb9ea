#include "runtime/python/python_asleep.h"

#include <string.h>
#include <sys/uio.h>

#include "base/file.h"
#include "base/memory.h"

static __thread struct python_walk *walk_in_hand;
static __thread pid_t walked_thread;

static long read_walked(void *to, size_t size, const void *from)
{
	struct iovec local = {to, size};
	struct iovec remote = {(void *)from, size};

	if (process_vm_readv(walked_thread, &local, 1, &remote, 1, 0) == (ssize_t)size)
		return 0;
	memset(to, 0, size);
	return -1;
}

/* What the walk takes from BPF. */
#define PAGE 4096
#define barrier_var(variable) (void)(variable)
#define bpf_probe_read_user read_walked
#define PYTHON_WALK_IN_HAND walk_in_hand
#define PYTHON_WALK_STEP static
#include "sample/bpf/python_walk.h"

static bool is_still_asleep(const struct raw_sample *sample)
{
	AUTO_BUFFER struct buffer text = {0};
	const char *counts =
		read_text_file(&text, "/proc/%u/task/%u/schedstat", sample->pid, sample->tid);
	const char *arrivals = counts ? strrchr(counts, ' ') : NULL;

	return arrivals && (uint32_t)strtoull(arrivals, NULL, 10) == sample->asleep.arrivals;
}

void python_read_asleep(const struct raw_sample *sample, uint8_t version, struct buffer *out)
{
	AUTO_FREE struct python_walk *walk = NEW(struct python_walk);

	walk_in_hand = walk;
	walked_thread = (pid_t)sample->tid;
	if (walk_python_frames(walk, version, sample->asleep.thread_pointer) &&
	    is_still_asleep(sample)) {
		buffer_append(out, &walk->stack, sizeof(walk->stack));
		buffer_append(out, walk->body, walk->stack.size - sizeof(walk->stack));
	}
	walk_in_hand = NULL;
}
