/* Queues an event loop's jobs, and gives a few at a time to the pool. */
#pragma once

#include <event2/event.h>

#include "base/pool.h"

/* Belongs to the caller, who sets the first three fields. */
struct job {
	void (*run)(void *context); /* On a thread of its own. */
	void (*done)(void *context); /* Back on the event loop. */
	void *context;

	struct job *prev, *next;
	struct workers *workers;
	struct event *finished;
	bool has_no_thread; /* None could be started, so `run` is on the event loop. */
};

struct workers {
	struct event_base *loop;
	size_t limit;
	struct job *queued, *running;
	struct pool *pool; /* Made for the first job. */
};

void workers_submit(struct workers *workers, struct job *job);
/* Once the event loop has ended. False if a job still runs at the monotonic `deadline`. */
bool workers_wait(struct workers *workers, int64_t deadline);
