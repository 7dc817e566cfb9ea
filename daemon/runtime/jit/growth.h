/*
 * Records when watched files grow. A perf map has no timestamps, and is read up to a second after
 * it was written, so these marks are what dates each line. The watcher thread sleeps while nothing
 * grows. Any thread may call these functions.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define MAX_GROWTH_MARKS 64

struct growth_marks {
	size_t count;
	struct growth_mark {
		uint64_t size;
		int64_t modified; /* By the wall clock. */
	} items[MAX_GROWTH_MARKS]; /* The oldest first. */
};

struct growth_watch;

/* Borrows `fd` until the watch ends. NULL if the system has no watch to spare. */
struct growth_watch *growth_watch(int fd);
void growth_unwatch(struct growth_watch *watch); /* NULL is fine. */
/* The latest marks since the last call. There are none if `watch` is NULL. */
void growth_take(struct growth_watch *watch, struct growth_marks *ret);
