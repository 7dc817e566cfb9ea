#include "collector/blocking_task.h"

#include <sys/eventfd.h>

#include "base/clock.h"
#include "collector/intake.h"
#include "collector/output.h"
#include "collector/workers.h"

#define LONGEST_CATCH_UP (3 * SECOND)
#define CATCH_UP_STEP (2 * MILLISECOND)

struct blocking_task {
	struct collector *collector;
	struct trigger_call call;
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

	fail(&task->collector->streams.all[task->call.stream].note, 0, "%s", task->note);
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

	task->status = sampler_call_trigger(task->collector->sampler, &task->call);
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

int blocking_task_run(struct collector *collector, struct trigger_call call)
{
	AUTO_CLOSE int done_fd = eventfd(0, EFD_CLOEXEC);
	struct blocking_task task = {collector, call, .done_fd = done_fd};
	struct pollfd watched[] = {{done_fd, POLLIN},
	                           {sampler_fd(collector->sampler), POLLIN},
	                           {pool_fd(collector->pool), POLLIN}};

	task.call.sink = (struct trigger_sink){take_pending, catch_up, take_note, &task};
	if (done_fd < 0 || pool_submit(collector->pool, run_and_tell, &task) < 0) {
		/* It must be done all the same, and any samples that this costs are counted. */
		pool_run_unlocked(collector->pool, run_step, &task);
		return task.status;
	}
	while (!watched[0].revents) {
		workers_poll(collector->workers, watched, ARRAY_LENGTH(watched),
		             SECOND / MILLISECOND);
		intake_drain(collector);
		pool_watch(collector->pool);
		output_relieve_memory(collector);
	}
	return task.status;
}
