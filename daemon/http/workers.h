/* Runs jobs off the event loop, a few at a time. No thread outlives its job. */
#pragma once

#include <event2/event.h>
#include <pthread.h>
#include <stdbool.h>

/* Belongs to the caller, who sets the first three fields. */
struct job {
	void (*run)(void *context); /* On a thread of its own. */
	void (*done)(void *context); /* Back on the event loop. */
	void *context;

	struct job *prev, *next;
	struct workers *workers;
	struct event *finished;
	pthread_t thread;
	bool has_no_thread; /* None could be started, so `run` is on the event loop. */
};

struct workers {
	struct event_base *loop;
	size_t limit;
	struct job *queued, *running;
};

void workers_submit(struct workers *workers, struct job *job);
/* Waits for the jobs that are running. For when the event loop has ended. */
void workers_wait(struct workers *workers);
/* The same, but only until a time since the Unix epoch. False if a job is still running then. */
bool workers_wait_until(struct workers *workers, int64_t deadline);
