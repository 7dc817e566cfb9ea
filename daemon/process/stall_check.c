#include "process/stall_check.h"

#include <fcntl.h>
#include <pthread.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"

#define PATIENCE (2 * SECOND)

static void *try_file(void *context)
{
	AUTO_FREE char *path = context;
	AUTO_CLOSE int located = open(path, O_PATH | O_CLOEXEC);
	AUTO_CLOSE int fd = reopen_regular(located, &(struct stat){0});
	AUTO_BUFFER struct buffer head = {0};

	buffer_read(&head, fd, 1);
	return NULL;
}

bool file_stalls(const char *path)
{
	struct timespec deadline = timespec_of(monotonic_now() + PATIENCE);
	char *copy = copy_text(path);
	pthread_t thread;

	if (pthread_create(&thread, NULL, try_file, copy) != 0) {
		free(copy);
		return false;
	}
	if (pthread_clockjoin_np(thread, NULL, CLOCK_MONOTONIC, &deadline) == 0)
		return false;
	pthread_detach(thread);
	return true;
}
