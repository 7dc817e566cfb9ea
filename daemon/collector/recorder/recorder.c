#include "collector/recorder/recorder.h"

#include <sys/eventfd.h>

#include "base/log.h"
#include "collector/blocking_task.h"
#include "collector/intake.h"
#include "collector/output.h"
#include "collector/recorder/growth.h"
#include "collector/recorder/long_runs.h"
#include "collector/trigger_sink.h"

/* A stream is open while any part that feeds it is on. Its trigger is loaded for the first. */
static const struct feeder {
	enum recorder_part part;
	int stream;
	enum profile_type type;
	bool has_trigger;
} feeders[] = {
	{RECORDER_waits, STREAM_STALLS, PROFILE_STALLS, true},
	{RECORDER_waits, STREAM_WAITS, PROFILE_OFFCPU},
	{RECORDER_runs, STREAM_STALLS, PROFILE_STALLS},
	{RECORDER_memory, STREAM_GROWTH, PROFILE_RSS, true},
	{RECORDER_memory, STREAM_RESIDENT, PROFILE_RESIDENT, true},
	{RECORDER_events, STREAM_EVENTS, PROFILE_EVENTS, true},
};

static const struct feeder *const feeders_end = feeders + ARRAY_LENGTH(feeders);

static void unload(struct collector *collector, enum recorder_part part)
{
	struct recorder *recorder = &collector->recorder;

	for (const struct feeder *each = feeders; each < feeders_end; each++) {
		if (each->part != part || !each->has_trigger ||
		    !(recorder->loaded & 1U << each->stream))
			continue;
		recorder->loaded &= ~(1U << each->stream);
		blocking_task_run(collector, (struct trigger_call){TRIGGER_UNLOAD, each->stream});
	}
}

static int load(struct collector *collector, enum recorder_part part, struct error *error)
{
	struct sampler_status sampler = sampler_status(collector->sampler);

	if (!sampler.describes_tasks)
		return fail(error, -ENOTSUP, "it needs the bpf sampler");
	for (const struct feeder *each = feeders; each < feeders_end; each++) {
		if (each->part != part || !each->has_trigger)
			continue;
		TRY(blocking_task_run(collector,
		                      (struct trigger_call){TRIGGER_LOAD, each->stream,
		                                            &(struct stream_request){each->type},
		                                            error}));
		collector->recorder.loaded |= 1U << each->stream;
		collector->recorder.reviews[each->stream] = (struct review){0};
	}
	return 0;
}

static void switch_part(struct collector *collector, enum recorder_part part)
{
	struct feed_recorder_part *status = &collector->recorder.parts[part];
	bool is_wanted = collector->settings.always_on && collector->settings.recorder.wants[part];
	struct error error;

	if (is_wanted && (status->is_on || load(collector, part, &error) == 0)) {
		*status = (struct feed_recorder_part){true};
		return;
	}
	if (is_wanted && sampler_status(collector->sampler).describes_tasks)
		log_warning("the recorder keeps no %s: %s", recorder_part_name(part),
		            error.message);
	else if (!is_wanted && collector->settings.always_on)
		fail(&error, 0, "%s is false in [recorder]", recorder_part_name(part));
	else if (!is_wanted)
		fail(&error, 0, "always_on is false in [sampling]");
	*status = (struct feed_recorder_part){false};
	snprintf(status->reason, sizeof(status->reason), "%.*s", (int)sizeof(status->reason) - 1,
	         error.message);
	if (part == RECORDER_memory)
		growth_clear(&collector->recorder.growth);
	unload(collector, part);
}

void recorder_configure(struct collector *collector)
{
	struct recorder *recorder = &collector->recorder;
	uint32_t fed = 0;

	if (!recorder->is_outdated || recorder->is_reviewing)
		return;
	recorder->is_outdated = false;
	for (int part = 0; part < RECORDER_PART_COUNT; part++)
		switch_part(collector, part);
	intake_drain(collector);
	for (const struct feeder *each = feeders; each < feeders_end; each++)
		fed |= (uint32_t)recorder->parts[each->part].is_on << each->stream;
	for (const struct feeder *each = feeders; each < feeders_end; each++) {
		struct stream *stream = &collector->streams.all[each->stream];
		if (fed & 1U << each->stream && !stream->is_open) {
			stream_open(stream, each->type, 0,
			            (struct span){monotonic_now(), INT64_MAX});
		} else if (!(fed & 1U << each->stream) && stream->is_open) {
			output_send_stream(collector, each->stream);
			stream_close(stream);
		}
	}
	recorder_tick(collector, monotonic_now());
}

/* The thread works on a copy, since it does not have the lock. */
struct review_job {
	struct collector *collector;
	uint32_t streams;
	struct review reviews[STREAM_COUNT];
};

static void finish_review(void *context)
{
	struct review_job *job = context;
	struct collector *collector = job->collector;
	struct recorder *recorder = &collector->recorder;

	memcpy(recorder->reviews, job->reviews, sizeof(job->reviews));
	recorder->parts[RECORDER_waits].is_backed_off =
		recorder->parts[RECORDER_waits].is_on && job->reviews[STREAM_STALLS].is_backed_off;
	recorder->parts[RECORDER_memory].is_backed_off =
		recorder->parts[RECORDER_memory].is_on && job->reviews[STREAM_GROWTH].is_backed_off;
	if (job->streams & 1U << STREAM_GROWTH)
		growth_report(collector, recorder->is_answering);
	if (recorder->is_answering || recorder->is_asked || recorder->is_outdated ||
	    recorder->alarms)
		eventfd_write(collector->wake_fd, 1);
	if (recorder->is_answering)
		long_runs_report(collector, true);
	recorder->is_reviewing = recorder->is_answering = false;
}

static void run_review(void *context)
{
	AUTO_FREE struct review_job *job = context;
	struct sink_context sink = {job->collector};
	struct trigger_call call = {TRIGGER_REVIEW, .sink = trigger_sink_of(&sink)};

	/* Drain first, so that each process that a sweep lists is known from its records. */
	call.sink.catch_up(&sink);
	for (; call.stream < STREAM_COUNT; sink.stream = ++call.stream) {
		call.review = &job->reviews[call.stream];
		if (job->streams & 1U << call.stream)
			sampler_call_trigger(job->collector->sampler, &call);
	}
	call.sink.catch_up(&sink);
	pool_run_locked(job->collector->pool, finish_review, job);
}

void recorder_tick(struct collector *collector, int64_t now)
{
	struct recorder *recorder = &collector->recorder;
	if (recorder->is_reviewing)
		return;

	uint32_t due = recorder->alarms;
	recorder->alarms = 0;
	for (int stream = FIRST_RECORDER_STREAM; stream < STREAM_COUNT; stream++) {
		recorder->reviews[stream].is_asked = recorder->is_asked;
		due |= (uint32_t)(recorder->is_asked ||
		                  now + REVIEW_LEEWAY >= recorder->reviews[stream].due)
		       << stream;
	}
	if (!(due & recorder->loaded) && !recorder->is_asked)
		return;

	struct review_job *job = NEW(struct review_job);
	*job = (struct review_job){collector, due & recorder->loaded};
	memcpy(job->reviews, recorder->reviews, sizeof(job->reviews));
	recorder->is_reviewing = pool_submit(collector->pool, run_review, job) == 0;
	recorder->is_answering = recorder->is_reviewing && recorder->is_asked;
	recorder->is_asked = false;
	if (!recorder->is_reviewing)
		free(job);
}

bool recorder_is_wanted(struct collector *collector)
{
	if (collector->recorder.loaded)
		collector->recorder.alarms |= sampler_take_alarms(collector->sampler);
	return collector->recorder.is_asked || collector->recorder.alarms;
}

bool recorder_needs_ticks(const struct collector *collector)
{
	return collector->recorder.parts[RECORDER_waits].is_backed_off;
}
