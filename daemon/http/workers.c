#include "http/workers.h"

#include <utlist.h>

#include "base/clock.h"

static void start_queued(struct workers *workers);

static void *run_job(void *context)
{
	struct job *job = context;

	job->run(job->context);
	event_active(job->finished, 0, 0);
	return NULL;
}

static void on_finished(evutil_socket_t fd, short what, void *context)
{
	struct job *job = context;
	struct workers *workers = job->workers;

	if (!job->has_no_thread)
		pthread_join(job->thread, NULL);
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
		job->has_no_thread = false;
		if (pthread_create(&job->thread, NULL, run_job, job) == 0)
			continue;
		/* Out of threads: a late answer is better than none. */
		job->has_no_thread = true;
		run_job(job);
	}
}

void workers_submit(struct workers *workers, struct job *job)
{
	job->workers = workers;
	DL_APPEND(workers->queued, job);
	start_queued(workers);
}

void workers_wait(struct workers *workers)
{
	struct job *job;

	DL_FOREACH(workers->running, job)
		if (!job->has_no_thread)
			pthread_join(job->thread, NULL);
}

bool workers_wait_until(struct workers *workers, int64_t deadline)
{
	struct timespec time = {deadline / SECOND, deadline % SECOND};
	struct job *job;

	DL_FOREACH(workers->running, job)
		if (!job->has_no_thread && pthread_timedjoin_np(job->thread, NULL, &time) != 0)
			return false;
	return true;
}
