#include "collector/blocking_task.h"

#include <sys/eventfd.h>

#include "base/clock.h"
#include "collector/intake.h"
#include "collector/output.h"
#include "collector/workers.h"

#define LONGEST_CATCH_UP (3 * SECOND)
#define CATCH_UP_STEP (2 * MILLISECOND)

enum step {
	STEP_LOAD,
	STEP_BEGIN,
	STEP_FLUSH,
	STEP_UNLOAD
};

struct blocking_task {
	enum step step;
	struct collector *collector;
	int stream;
	const struct stream_request *request;
	struct error *error;
	int status;
	int done_fd;
	struct raw_sample *sample; /* What the trigger hands over. */
	const char *note;
};

static void add_pending(void *context)
{
	struct blocking_task *task = context;

	task->sample->time = monotonic_now();
	task->sample->is_pending = true;
	intake_sample(task->collector, task->sample);
}

static void take_pending(void *context, struct raw_sample *sample)
{
	struct blocking_task *task = context;

	task->sample = sample;
	pool_run_locked(task->collector->pool, add_pending, task);
}

static void await_resolver(void *context)
{
	struct collector *collector = context;
	int64_t horizon = intake_drain(collector);

	while (workers_hold_samples_before(collector->workers, horizon) &&
	       monotonic_now() < horizon + LONGEST_CATCH_UP)
		workers_poll(collector->workers, NULL, 0, CATCH_UP_STEP / MILLISECOND);
}

static void catch_up(void *context)
{
	struct collector *collector = ((struct blocking_task *)context)->collector;

	pool_run_locked(collector->pool, await_resolver, collector);
}

static void set_note(void *context)
{
	const struct blocking_task *task = context;

	fail(&task->collector->streams.all[task->stream].note, 0, "%s", task->note);
}

static void take_note(void *context, const char *text)
{
	struct blocking_task *task = context;

	task->note = text;
	pool_run_locked(task->collector->pool, set_note, task);
}

static void run_step(void *context)
{
	struct blocking_task *task = context;
	struct sampler *sampler = task->collector->sampler;
	struct trigger_sink sink = {take_pending, catch_up, take_note, task};

	if (task->step == STEP_LOAD)
		task->status =
			sampler_load_trigger(sampler, task->stream, task->request, task->error);
	else if (task->step == STEP_BEGIN)
		sampler_begin_trigger(sampler, task->stream, &sink);
	else if (task->step == STEP_FLUSH)
		sampler_flush_trigger(sampler, task->stream, &sink);
	else
		sampler_unload_trigger(sampler, task->stream);
}

static void tell(void *context)
{
	eventfd_write(((struct blocking_task *)context)->done_fd, 1);
}

/* Telling under the lock orders all that the task has written before what the caller reads. */
static void run_and_tell(void *context)
{
	struct blocking_task *task = context;

	run_step(task);
	pool_run_locked(task->collector->pool, tell, task);
}

static void perform(struct blocking_task *task)
{
	struct collector *collector = task->collector;
	AUTO_CLOSE int done_fd = task->done_fd = eventfd(0, EFD_CLOEXEC);
	struct pollfd watched[] = {{done_fd, POLLIN},
	                           {sampler_fd(collector->sampler), POLLIN},
	                           {pool_fd(collector->pool), POLLIN}};

	if (done_fd < 0 || pool_submit(collector->pool, run_and_tell, task) < 0) {
		/* It must be done all the same, and any samples that this costs are counted. */
		pool_run_unlocked(collector->pool, run_step, task);
		return;
	}
	while (!watched[0].revents) {
		workers_poll(collector->workers, watched, ARRAY_LENGTH(watched),
		             SECOND / MILLISECOND);
		intake_drain(collector);
		pool_watch(collector->pool);
		output_relieve_memory(collector);
	}
}

int blocking_task_load(struct collector *collector, int stream,
                       const struct stream_request *request, struct error *error)
{
	struct blocking_task task = {STEP_LOAD, collector, stream, request, error};

	perform(&task);
	return task.status;
}

void blocking_task_begin(struct collector *collector, int stream)
{
	perform(&(struct blocking_task){STEP_BEGIN, collector, stream});
}

void blocking_task_flush(struct collector *collector, int stream)
{
	perform(&(struct blocking_task){STEP_FLUSH, collector, stream});
}

void blocking_task_unload(struct collector *collector, int stream)
{
	perform(&(struct blocking_task){STEP_UNLOAD, collector, stream});
}
