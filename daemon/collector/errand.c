#include "collector/errand.h"

#include <pthread.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "collector/intake.h"
#include "collector/output.h"
#include "collector/workers.h"

#define LONGEST_CATCH_UP (3 * SECOND)
#define CATCH_UP_STEP (2 * MILLISECOND)

struct errand {
	void (*run)(void *errand);
	struct collector *collector;
	int stream;
	const struct stream_request *request;
	struct error *error;
	int status;
	int done_fd;
};

static void *run_and_tell(void *context)
{
	struct errand *errand = context;

	errand->run(errand);
	eventfd_write(errand->done_fd, 1);
	return NULL;
}

static void drain_until_done(struct collector *collector, int done_fd)
{
	struct pollfd watched[] = {{done_fd, POLLIN},
	                           {sampler_fd(collector->sampler), POLLIN},
	                           {pool_fd(collector->pool), POLLIN}};

	while (!watched[0].revents) {
		workers_poll(collector->workers, watched, ARRAY_LENGTH(watched),
		             SECOND / MILLISECOND);
		intake_drain(collector);
		pool_watch(collector->pool);
		output_relieve_memory(collector);
	}
}

static void perform(struct errand *errand)
{
	struct collector *collector = errand->collector;
	AUTO_CLOSE int done_fd = errand->done_fd = eventfd(0, EFD_CLOEXEC);
	pthread_t thread;

	if (done_fd >= 0 && pthread_create(&thread, NULL, run_and_tell, errand) == 0) {
		drain_until_done(collector, done_fd);
		pthread_join(thread, NULL);
		return;
	}
	/* It must be done all the same, and any samples that this costs are counted. */
	pool_run_unlocked(collector->pool, errand->run, errand);
}

static void load(void *context)
{
	struct errand *errand = context;

	errand->status = sampler_load_trigger(errand->collector->sampler, errand->stream,
	                                      errand->request, errand->error);
}

int errand_load(struct collector *collector, int stream, const struct stream_request *request,
                struct error *error)
{
	struct errand errand = {load, collector, stream, request, error};

	perform(&errand);
	return errand.status;
}

static void take_pending(void *context, struct raw_sample *sample)
{
	struct collector *collector = ((struct errand *)context)->collector;

	pool_lock(collector->pool);
	sample->time = monotonic_now();
	sample->is_pending = true;
	intake_sample(collector, sample);
	pool_unlock(collector->pool);
}

static void catch_up(void *context)
{
	struct collector *collector = ((struct errand *)context)->collector;

	pool_lock(collector->pool);
	int64_t horizon = intake_drain(collector);
	while (workers_hold_samples_before(collector->workers, horizon) &&
	       monotonic_now() < horizon + LONGEST_CATCH_UP)
		workers_poll(collector->workers, NULL, 0, CATCH_UP_STEP / MILLISECOND);
	pool_unlock(collector->pool);
}

static void take_note(void *context, const char *text)
{
	const struct errand *errand = context;

	pool_lock(errand->collector->pool);
	fail(&errand->collector->streams.all[errand->stream].note, 0, "%s", text);
	pool_unlock(errand->collector->pool);
}

static struct trigger_sink sink_of(struct errand *errand)
{
	return (struct trigger_sink){take_pending, catch_up, take_note, errand};
}

static void begin(void *context)
{
	struct errand *errand = context;
	struct trigger_sink sink = sink_of(errand);

	sampler_begin_trigger(errand->collector->sampler, errand->stream, &sink);
}

void errand_begin(struct collector *collector, int stream)
{
	perform(&(struct errand){begin, collector, stream});
}

static void flush(void *context)
{
	struct errand *errand = context;
	struct trigger_sink sink = sink_of(errand);

	sampler_flush_trigger(errand->collector->sampler, errand->stream, &sink);
}

void errand_flush(struct collector *collector, int stream)
{
	perform(&(struct errand){flush, collector, stream});
}

static void unload(void *context)
{
	struct errand *errand = context;

	sampler_unload_trigger(errand->collector->sampler, errand->stream);
}

void errand_unload(struct collector *collector, int stream)
{
	perform(&(struct errand){unload, collector, stream});
}
