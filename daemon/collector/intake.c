#include "collector/intake.h"

#include "base/clock.h"
#include "collector/process_marks.h"
#include "collector/recorder/long_runs.h"
#include "collector/resolve.h"
#include "collector/workers.h"

/* The kernel forgets ancestry once a parent exits, so process trees are filtered here. */
static uint32_t streams_within_trees(struct collector *collector,
                                     const struct resolver_input *input)
{
	uint32_t streams = input->sample.streams;
	uint32_t trees = input->process ? input->process->trees : 0;

	for (int stream = 1; streams >> stream; stream++) {
		uint32_t bit = 1U << stream;
		if (streams & bit && collector->streams.all[stream].follows_tree &&
		    !(trees & bit)) {
			streams &= ~bit;
			sampler_reject(collector->sampler, stream, input->sample.identity);
		}
	}
	return streams;
}

static struct process *process_of(struct collector *collector, struct raw_sample *sample)
{
	if (!sample->pid)
		return NULL;
	/* A total may carry its process's old name, which must not look like a missed exec. */
	if (sample->exact.calls)
		return processes_get(&collector->processes, sample->pid, sample->time);
	if (!(sample->streams & 1U << STREAM_RESIDENT))
		return processes_of_sample(&collector->processes, sample);
	/* Likewise for a sweep's list of processes, which is not ordered with the records. */
	struct process *process = processes_get(&collector->processes, sample->pid, sample->time);
	process->listed_at = sample->time;
	return process;
}

void intake_sample(struct collector *collector, struct raw_sample *sample)
{
	struct process *process = process_of(collector, sample);
	struct resolver_input input = {*sample, process};

	input.sample.streams = streams_open_for(&collector->streams, sample);
	/* Triggers filter by process tree in the kernel, and a waker may be outside the tree. */
	if (!sample->is_traced && !sample->state && !sample->exact.calls)
		input.sample.streams = streams_within_trees(collector, &input);
	if (!input.sample.streams)
		return;
	if (sample->wait.is_waker)
		wakers_expect(&collector->wakers, sample);
	if (process) {
		processes_find_exe(&collector->processes, process, sample->tid);
		input.space = space_share(process->space);
	}
	struct pending_lookup pending = resolve(collector, &input, MAY_WAIT);
	if (pending.perform && !workers_park(collector->workers, &input, &pending))
		resolve(collector, &input, MUST_FINISH);
	space_release(input.space);
}

static void take_sample(void *context, struct raw_sample *sample)
{
	struct collector *collector = context;

	if (sample->context == CONTEXT_USER && sample->streams & ~RECORDER_STREAMS)
		collector->process_sampled_at = sample->time;
	if (sample->streams == 1U << STREAM_HISTORY)
		long_runs_notice(collector, sample);
	intake_sample(collector, sample);
}

void intake_records_lost(struct collector *collector, int64_t time)
{
	processes_apply(&collector->processes, &(struct process_event){EVENT_RECORDS_LOST, time});
	kernel_symbols_doubt(&collector->kernel, time);
}

static void take_event(void *context, const struct process_event *event)
{
	struct collector *collector = context;

	if (event->kind == EVENT_RECORDS_LOST) {
		collector->records_lost += event->size;
		intake_records_lost(collector, event->time);
	} else if (event->kind == EVENT_KERNEL_SYMBOL) {
		kernel_symbols_add(&collector->kernel, event);
	} else if (event->kind == EVENT_KERNEL_SYMBOL_FREED) {
		kernel_symbols_free(&collector->kernel, event);
	} else {
		processes_apply(&collector->processes, event);
		process_marks_add(collector, event);
	}
}

static void take_loss(void *context, int index, double samples, double weight)
{
	struct stream *stream = &((struct collector *)context)->streams.all[index];

	if (!stream->is_open)
		return;
	stream->lost.count += samples;
	stream->lost.weight += weight > 0 ? weight : samples * stream->period;
}

int64_t intake_drain(struct collector *collector)
{
	int64_t horizon = monotonic_now();

	sampler_drain(collector->sampler, horizon,
	              &(struct sampler_sink){take_sample, take_event, take_loss, collector});
	streams_cover(&collector->streams, horizon);
	workers_wake(collector->workers, false);
	return horizon;
}
