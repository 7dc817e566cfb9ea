#include "collector/label_sources.h"

#include "collector/own_labels.h"
#include "runtime/opentelemetry/process_context.h"
#include "runtime/opentelemetry/thread_context.h"
#include "runtime/snapshot.h"

#define ANNOUNCING_PAUSE (10 * SECOND)
/*
 * No record tells when a process publishes its OpenTelemetry context, so it is polled. Most do so
 * at their start, so the polling slows down with age.
 */
#define YOUNGEST_SEARCHED (100 * MILLISECOND)
#define PAUSE_PER_AGE 2
#define PAUSE_AT_UNKNOWN_AGE HOUR

struct context_job {
	uint32_t id;
	struct label_source source;
	struct process_context context;
	bool is_there, is_read;
};

static void run_context_job(void *untyped)
{
	struct context_job *job = untyped;
	uint64_t address = process_context_address(job->id);

	job->is_there = address;
	job->is_read = address && process_context_read(&(struct process_memory){.id = job->id},
	                                               address, &job->context);
	if (job->is_read && job->context.has_thread_contexts && !job->source.kind)
		job->source = thread_context_find(job->id);
}

static void read_context(struct collector *collector, struct resolver_input *input,
                         const struct pending_lookup *pending)
{
	struct process *process = input->process;
	struct context_job job = {process->leader_exited ? input->sample.tid : process->pid,
	                          process->label_source};

	pool_run_unlocked(collector->pool, run_context_job, &job);
	int64_t now = process->published.read_at = monotonic_now();
	process->published.due = now + (job.is_there && !job.is_read ? SECOND
	                                : process->born ? PAUSE_PER_AGE * (now - process->born)
	                                                : PAUSE_AT_UNKNOWN_AGE);
	if (!job.is_read)
		return;
	free(process->published.service);
	buffer_deinit(&process->published.keys);
	process->published.service = job.context.service;
	process->published.keys = job.context.keys;
	if (!process->label_source.kind)
		process->label_source = job.source;
}

static bool is_context_due(const struct collector *collector, const struct resolver_input *input)
{
	const struct raw_sample *sample = &input->sample;
	const struct process *process = input->process;
	uint32_t captures = sample->streams & CAPTURE_STREAMS;

	if (process->is_gone || sample->time <= process->published.read_at ||
	    sample->time - process->born < YOUNGEST_SEARCHED)
		return false;
	return sample->time >= process->published.due ||
	       (captures && collector->streams.all[__builtin_ctz(captures)].time.start >
	                            process->published.read_at) ||
	       own_labels_lack_keys(sample, process);
}

struct asleep_job {
	struct raw_sample sample;
	struct label_source source;
	struct buffer labels;
};

static void run_asleep_job(void *untyped)
{
	struct asleep_job *job = untyped;

	thread_context_copy(&(struct process_memory){.id = job->sample.tid}, &job->source,
	                    job->sample.asleep.thread_pointer, &job->labels);
	if (job->labels.size && !sample_is_still_asleep(&job->sample))
		job->labels.size = 0;
}

static void read_asleep(struct collector *collector, struct resolver_input *input,
                        const struct pending_lookup *pending)
{
	struct asleep_job job = {input->sample, input->process->label_source};

	input->labels_asked = true;
	pool_run_unlocked(collector->pool, run_asleep_job, &job);
	input->labels = job.labels;
	input->sample.labels = job.labels.data;
	input->sample.labels_size = job.labels.size;
}

struct pending_lookup label_sources_lookup(const struct collector *collector,
                                           const struct resolver_input *input)
{
	struct process *process = input->process;

	if (is_context_due(collector, input))
		return (struct pending_lookup){read_context, &process->is_busy};
	if (process->label_source.kind == LABELS_OPENTELEMETRY &&
	    input->sample.asleep.thread_pointer && !input->labels_asked)
		return (struct pending_lookup){read_asleep, &process->is_busy};
	return (struct pending_lookup){0};
}

void label_sources_announce(struct collector *collector, const struct resolver_input *input)
{
	const struct raw_sample *sample = &input->sample;
	struct process *process = input->process;
	const struct label_source *source = &process->label_source;

	if (!source->kind || !sample->program || sample->time < process->label_source_due)
		return;
	process->label_source_due = sample->time + ANNOUNCING_PAUSE;
	if (source->kind != LABELS_OPENTELEMETRY)
		sampler_expect_other_stacks(collector->sampler, sample->program);
	sampler_take_labels(collector->sampler, sample->program,
	                    source->kind == LABELS_OPENTELEMETRY ? process->pid : 0, source);
}
