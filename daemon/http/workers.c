#include "http/workers.h"

#include <utlist.h>

static void start_queued(struct workers *workers);

static void run_job(void *context)
{
	struct job *job = context;

	job->run(job->context);
	event_active(job->finished, 0, 0);
}

static void submit(void *context)
{
	struct job *job = context;

	job->has_no_thread = false;
	if (pool_submit(job->workers->pool, run_job, job) < 0)
		job->has_no_thread = true;
}

static void on_finished(evutil_socket_t fd, short what, void *context)
{
	struct job *job = context;
	struct workers *workers = job->workers;

	event_free(job->finished);
	DL_DELETE(workers->running, job);
	job->done(job->context);
	start_queued(workers);
}

static void start_queued(struct workers *workers)
{
	struct job *job;
	size_t running;

	DL_COUNT(workers->running, job, running);
	for (; running < workers->limit && (job = workers->queued); running++) {
		DL_DELETE(workers->queued, job);
		DL_APPEND(workers->running, job);
		job->finished = event_new(workers->loop, -1, 0, on_finished, job);
		pool_run_locked(workers->pool, submit, job);
		/* Out of threads: a late answer is better than none. */
		if (job->has_no_thread)
			run_job(job);
	}
}

void workers_submit(struct workers *workers, struct job *job)
{
	workers->pool = workers->pool ?: pool_create(NULL, NULL);
	job->workers = workers;
	DL_APPEND(workers->queued, job);
	start_queued(workers);
}

bool workers_wait(struct workers *workers, int64_t deadline)
{
	return !workers->pool || pool_wait(workers->pool, deadline);
}
