#include "runtime/jit/growth.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/memory.h"

/* The sleep after each batch of events. It bounds a busy file's cost, and a mark's time error. */
#define PAUSE (25 * MILLISECOND)

struct growth_watch {
	int fd, id;
	struct growth_marks marks;
	struct growth_watch *prev, *next;
};

/* One for the process, since a user may have only a few inotify instances. */
static struct {
	pthread_once_t once;
	pthread_mutex_t lock;
	int inotify;
	struct growth_watch *watches;
} watcher = {PTHREAD_ONCE_INIT, PTHREAD_MUTEX_INITIALIZER, -1};

static void add_mark(struct growth_watch *watch)
{
	struct growth_marks *marks = &watch->marks;
	struct statx status;

	/* What the kernel has cached will do, and no file system can stall that. */
	if (statx(watch->fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_SIZE | STATX_MTIME,
	          &status) < 0)
		return;
	if (marks->count == MAX_GROWTH_MARKS)
		memmove(marks->items, marks->items + 1, --marks->count * sizeof(*marks->items));
	marks->items[marks->count++] = (struct growth_mark){
		status.stx_size, status.stx_mtime.tv_sec * SECOND + status.stx_mtime.tv_nsec};
}

static void take_event(const struct inotify_event *event)
{
	struct growth_watch *watch;

	pthread_mutex_lock(&watcher.lock);
	DL_FOREACH(watcher.watches, watch)
		if (watch->id == event->wd)
			add_mark(watch);
	pthread_mutex_unlock(&watcher.lock);
}

static void *run(void *unused)
{
	/* Events about a watched file itself carry no name, so all have the same size. */
	static struct inotify_event events[4096];

	for (;;) {
		ssize_t size = read(watcher.inotify, events, sizeof(events));
		for (ssize_t i = 0; i < size / (ssize_t)sizeof(*events); i++) {
			ssize_t first = 0;
			while (events[first].wd != events[i].wd)
				first++;
			if (first == i)
				take_event(&events[i]);
		}
		nanosleep(&(struct timespec){0, PAUSE}, NULL);
	}
	return NULL;
}

static void start(void)
{
	pthread_t thread;

	watcher.inotify = inotify_init1(IN_CLOEXEC);
	if (watcher.inotify < 0)
		return;
	if (pthread_create(&thread, NULL, run, NULL) == 0)
		pthread_detach(thread);
	else
		close(take_fd(&watcher.inotify));
}

struct growth_watch *growth_watch(int fd)
{
	AUTO_FREE char *path = format_text("/proc/self/fd/%d", fd);

	pthread_once(&watcher.once, start);
	int id = inotify_add_watch(watcher.inotify, path, IN_MODIFY);
	if (id < 0)
		return NULL;
	struct growth_watch *watch = NEW(struct growth_watch);
	watch->fd = fd;
	watch->id = id;
	pthread_mutex_lock(&watcher.lock);
	DL_APPEND(watcher.watches, watch);
	pthread_mutex_unlock(&watcher.lock);
	return watch;
}

void growth_unwatch(struct growth_watch *watch)
{
	struct growth_watch *sharer;

	if (!watch)
		return;
	pthread_mutex_lock(&watcher.lock);
	DL_DELETE(watcher.watches, watch);
	/* Two watches of one file share an id. */
	DL_SEARCH_SCALAR(watcher.watches, sharer, id, watch->id);
	if (!sharer)
		inotify_rm_watch(watcher.inotify, watch->id);
	pthread_mutex_unlock(&watcher.lock);
	free(watch);
}

void growth_take(struct growth_watch *watch, struct growth_marks *ret)
{
	ret->count = 0;
	if (!watch)
		return;
	pthread_mutex_lock(&watcher.lock);
	*ret = watch->marks;
	watch->marks.count = 0;
	pthread_mutex_unlock(&watcher.lock);
}
