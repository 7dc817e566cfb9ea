#include "collector/blocking_task.h"

#include <sys/eventfd.h>

#include "base/clock.h"
#include "collector/intake.h"
#include "collector/output.h"
#include "collector/trigger_sink.h"
#include "collector/workers.h"

/* A trigger may make many rows meanwhile, so wake this often to send them if memory is short. */
#define LONGEST_SLEEP (50 * MILLISECOND)

struct blocking_task {
	struct sink_context sink;
	struct trigger_call call;
	int status;
	int done_fd;
};

static void run_step(void *context)
{
	struct blocking_task *task = context;

	task->status = sampler_call_trigger(task->sink.collector->sampler, &task->call);
}

static void tell(void *context)
{
	eventfd_write(((struct blocking_task *)context)->done_fd, 1);
}

/* Signals under the lock, so that the caller sees everything that the task has written. */
static void run_and_tell(void *context)
{
	struct blocking_task *task = context;

	run_step(task);
	pool_run_locked(task->sink.collector->pool, tell, task);
}

int blocking_task_run(struct collector *collector, struct trigger_call call)
{
	AUTO_CLOSE int done_fd = eventfd(0, EFD_CLOEXEC);
	struct blocking_task task = {{collector, call.stream}, call, .done_fd = done_fd};
	struct pollfd watched[] = {{done_fd, POLLIN},
	                           {sampler_fd(collector->sampler), POLLIN},
	                           {pool_fd(collector->pool), POLLIN}};

	task.call.sink = trigger_sink_of(&task.sink);
	if (done_fd < 0 || pool_submit(collector->pool, run_and_tell, &task) < 0) {
		/* No thread is available, so run it here. Samples lost meanwhile are counted. */
		pool_run_unlocked(collector->pool, run_step, &task);
		return task.status;
	}
	while (!watched[0].revents) {
		workers_poll(collector->workers, watched, ARRAY_LENGTH(watched),
		             LONGEST_SLEEP / MILLISECOND);
		intake_drain(collector);
		pool_watch(collector->pool);
		output_relieve_memory(collector);
	}
	return task.status;
}
