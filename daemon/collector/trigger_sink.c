#include "collector/trigger_sink.h"

#include "collector/intake.h"
#include "collector/workers.h"

#define LONGEST_CATCH_UP (3 * SECOND)
#define CATCH_UP_STEP (2 * MILLISECOND)

static void add_pending(void *context)
{
	struct sink_context *sink = context;

	sink->sample->time = monotonic_now();
	sink->sample->is_pending = true;
	intake_sample(sink->collector, sink->sample);
}

static void take_pending(void *context, struct raw_sample *sample)
{
	struct sink_context *sink = context;

	sink->sample = sample;
	pool_run_locked(sink->collector->pool, add_pending, sink);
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
	struct collector *collector = ((struct sink_context *)context)->collector;

	pool_run_locked(collector->pool, await_resolver, collector);
}

static void set_note(void *context)
{
	const struct sink_context *sink = context;

	stream_add_note(&sink->collector->streams.all[sink->stream], sink->note);
	/* The trigger of STREAM_STALLS also feeds STREAM_WAITS. */
	if (sink->stream == STREAM_STALLS)
		stream_add_note(&sink->collector->streams.all[STREAM_WAITS], sink->note);
}

static void take_note(void *context, const char *text)
{
	struct sink_context *sink = context;

	sink->note = text;
	pool_run_locked(sink->collector->pool, set_note, sink);
}

static void send_scalings(void *context)
{
	const struct sink_context *sink = context;

	link_send(&sink->collector->link, FEED_SCALINGS, sink->stream, 0, sink->scalings,
	          sink->scaling_count * sizeof(*sink->scalings));
}

static void take_scalings(void *context, const struct feed_scaling *scalings, size_t count)
{
	struct sink_context *sink = context;

	sink->scalings = scalings;
	sink->scaling_count = count;
	pool_run_locked(sink->collector->pool, send_scalings, sink);
}

struct trigger_sink trigger_sink_of(struct sink_context *context)
{
	return (struct trigger_sink){
		take_pending,  catch_up, take_note,
		take_scalings, context,  &context->collector->streams.all[context->stream].growth};
}
