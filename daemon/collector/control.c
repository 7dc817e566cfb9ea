#include "collector/control.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "collector/blocking_task.h"
#include "collector/capture_notes.h"
#include "collector/generated.h"
#include "collector/intake.h"
#include "collector/lookups.h"
#include "collector/output.h"
#include "collector/recorder/recorder.h"
#include "collector/walk_loading.h"
#include "collector/workers.h"
#include "process/allocators.h"
#include "process/probe_sites.h"
#include "runtime/native_runtime.h"
#include "sample/map_sizes.h"
#include "sample/triggers/triggers.h"

/* How long an answer waits for files that are slow to read. */
#define PATIENCE (3 * SECOND)
#define PATIENCE_AT_THE_END SECOND
/* How often ongoing waits are added to the history: on a timer, and at most on request. */
#define WALL_SWEEP_INTERVAL (10 * SECOND)
#define SHORTEST_WALL_SWEEP_PAUSE (250 * MILLISECOND)

static int64_t frequency_of(const struct stream *stream)
{
	return stream->is_sampling ? (SECOND + stream->period / 2) / stream->period : 0;
}

/* Lowers a rate to fit max_samples_per_second, and says so in the stream's note. */
static int64_t allowed_period(const struct collector *collector, struct stream *stream,
                              int64_t asked, int64_t taken)
{
	int cpus = MAX(sampler_status(collector->sampler).cpus, 1);
	int64_t ceiling = collector->settings.max_samples_per_second;
	int64_t frequency = MIN(asked, MAX(ceiling / cpus - taken, 1));

	stream->rate_note.message[0] = '\0';
	if (frequency < asked)
		fail(&stream->rate_note, 0,
		     "the rate was lowered from %d to %d Hz to stay under %d samples a second: "
		     "raise "
		     "sampling.max_samples_per_second for more",
		     (int)asked, (int)frequency, (int)ceiling);
	/* Rounded down to an even number, as the sampler's timers report it. */
	return SECOND / frequency & ~INT64_C(1);
}

void control_send_status(struct collector *collector)
{
	struct sampler_status sampler = sampler_status(collector->sampler);
	struct cpu_times times = cpu_times_read();
	struct feed_status status = {
		.frequency = frequency_of(&collector->streams.all[STREAM_HISTORY]),
		.frequency_asked =
			collector->settings.always_on ? collector->settings.frequency : 0,
		.cpus = sampler.cpus,
		.processes = HASH_COUNT(collector->processes.by_pid),
		.files = HASH_COUNT(collector->processes.images.open),
		.kernel_symbols =
			collector->kernel.table ? kallsyms_count(collector->kernel.table) : 0,
		.process_records_lost = collector->records_lost,
		.ring_bytes = sampler.memory + map_sizes_total(),
		.evictions = collector->pressure.evictions,
		.samples_hurried = collector->pressure.samples_hurried,
		.steal = times.steal - collector->times_at_start.steal,
		.busy = times.busy - collector->times_at_start.busy,
	};

	text_clean(status.sampler, sizeof(status.sampler), sampler.name, strlen(sampler.name));
	text_clean(status.sampler_reason, sizeof(status.sampler_reason), sampler.reason,
	           strlen(sampler.reason));
	memcpy(status.recorder, collector->recorder.parts, sizeof(status.recorder));
	lookups_note_stalled(collector);
	problem_files_report(&collector->problem_files, &status);
	link_send(&collector->link, FEED_STATUS, 0, 0, &status, sizeof(status));
}

int control_apply_settings(struct collector *collector, const struct collector_settings *settings,
                           struct error *error)
{
	struct stream *history = &collector->streams.all[STREAM_HISTORY];

	/* What was sampled so far goes out under the rate that it was taken at. */
	if (history->is_sampling) {
		intake_drain(collector);
		output_send_stream(collector, STREAM_HISTORY);
	}
	collector->settings = *settings;
	collector->recorder.is_outdated = true;
	collector->stacks.meanings.count = 0;
	collector->settings.debug_folders[sizeof(settings->debug_folders) - 1] = '\0';
	collector->settings.history_labels[sizeof(settings->history_labels) - 1] = '\0';
	if (!settings->always_on) {
		history->is_sampling = false;
		history->time.end = MIN(history->time.end, monotonic_now());
		return sampler_set_history_period(collector->sampler, 0, error);
	}

	int64_t period = allowed_period(collector, history, settings->frequency, 0);
	if (history->rate_note.message[0])
		log_warning("%s", history->rate_note.message);
	if (!history->is_sampling)
		stream_open(history, PROFILE_CPU, period,
		            (struct span){monotonic_now(), INT64_MAX});
	history->period = period;
	return sampler_set_history_period(collector->sampler, period, error);
}

static bool is_valid(const struct feed_start *start)
{
	return start->type < PROFILE_TYPE_COUNT && !profile_types[start->type].is_internal &&
	       start->frequency >= 1 && start->frequency <= EMBER_MAX_FREQUENCY &&
	       start->duration > 0 && start->duration <= FEED_ENDLESS &&
	       MAX(start->pids.count, MAX(start->tids.count, start->cpus.count)) <=
	               EMBER_MAX_SELECTED_IDS;
}

static int start_sampling(struct collector *collector, int index, const struct feed_start *start,
                          struct error *error)
{
	struct stream *stream = &collector->streams.all[index];
	int64_t taken = frequency_of(&collector->streams.all[STREAM_HISTORY]);
	int64_t period = allowed_period(collector, stream, start->frequency, taken);
	enum profile_type type = start->type;
	struct stream_request request = {
		.type = type,
		.period = sampler_default_period(type) ?: (uint64_t)period,
		.frequency = SECOND / period,
		.tree = start->tree,
		.prober = {collector->probes_fd, &allocator_finder, runtime_heap_functions,
	                   native_find_heap, native_heap_records, &probe_finder},
		.parameters = start->parameters,
		.pids = {start->pids.items, start->pids.count},
		.tids = {start->tids.items, start->tids.count},
		.cpus = {start->cpus.items, start->cpus.count},
	};

	walks_prepare_capture(collector, &request);
	if (type != PROFILE_CPU &&
	    blocking_task_run(collector,
	                      (struct trigger_call){TRIGGER_LOAD, index, &request, error}) < 0)
		return fail(error, -ENOTSUP, "cannot capture --type %s: %s",
		            profile_types[type].name, error->message);
	request.start = monotonic_now();
	request.end = request.start + start->duration;
	int status = sampler_start_stream(collector->sampler, index, &request, error);
	if (status < 0) {
		blocking_task_run(collector, (struct trigger_call){TRIGGER_UNLOAD, index});
		return status;
	}
	stream->parameters = start->parameters;
	stream_open(stream, start->type, request.period, (struct span){request.start, request.end});
	return 0;
}

static void sweep(struct collector *collector, int index)
{
	struct review review = {0};

	blocking_task_run(collector,
	                  (struct trigger_call){TRIGGER_SWEEP, index, .review = &review});
	collector->streams.all[index].sweep_at = review.due;
}

static int start_capture(struct collector *collector, int index, struct cursor body)
{
	struct feed_start start;
	struct error error;

	cursor_copy(&body, &start, sizeof(start));
	if (body.overrun || body.left || !is_valid(&start) || index == STREAM_HISTORY ||
	    collector->streams.all[index].is_open)
		return -EBADMSG;
	if (start_sampling(collector, index, &start, &error) < 0) {
		link_send(&collector->link, FEED_REFUSED, index, 0, error.message,
		          strlen(error.message) + 1);
		return 0;
	}
	collector->streams.all[index].follows_tree = start.tree != 0;
	processes_follow_tree(&collector->processes, index, start.tree, monotonic_now());
	if (start.type != PROFILE_CPU)
		blocking_task_run(collector, (struct trigger_call){TRIGGER_BEGIN, index});

	const struct trigger_kind *kind = trigger_kind_of(start.type);
	if (kind && kind->sweep)
		collector->streams.all[index].sweep_at = monotonic_now();
	link_send(&collector->link, FEED_STARTED, index, 0, NULL, 0);
	return 0;
}

static void release_live_rows(struct collector *collector, int index)
{
	struct stream *stream = &collector->streams.all[index];
	struct allocation_rows held = live_allocations_release(
		&stream->live, collector->stacks.profile, collector->sampler, index);

	for (size_t i = 0; i < held.count; i++) {
		VECTOR_PUSH(stream->rows, held.items[i].row);
		stream->held += held.items[i].row.weight;
	}
	free(held.items);
}

static void stop_sampling(struct collector *collector, int index, int64_t now)
{
	struct stream *stream = &collector->streams.all[index];

	stream->time.end = MIN(stream->time.end, now);
	if (!stream->is_sampling)
		return;
	sampler_end_stream(collector->sampler, index, stream->time.end);
	if (stream->type != PROFILE_CPU)
		blocking_task_run(collector, (struct trigger_call){TRIGGER_FLUSH, index});
	intake_drain(collector);
	/* Finish queued samples before unloading the live-allocation map. */
	if (stream->type == PROFILE_INUSE || stream->type == PROFILE_RSS)
		workers_give_up(collector->workers, stream->time.end);
	release_live_rows(collector, index);
	if (index != STREAM_WALL_HISTORY)
		add_closing_notes(stream);
	sampler_stop_stream(collector->sampler, index);
	if (stream->type != PROFILE_CPU)
		blocking_task_run(collector, (struct trigger_call){TRIGGER_UNLOAD, index});
	stream->is_sampling = false;
	stream->sweep_at = 0;
}

static void sweep_wall_history(struct collector *collector, int64_t unless_within)
{
	if (!collector->streams.all[STREAM_WALL_HISTORY].is_sampling ||
	    monotonic_now() - collector->wall_swept_at < unless_within)
		return;
	blocking_task_run(collector, (struct trigger_call){TRIGGER_FLUSH, STREAM_WALL_HISTORY});
	collector->wall_swept_at = monotonic_now();
}

void control_stop_overdue(struct collector *collector, int64_t now)
{
	sweep_wall_history(collector, WALL_SWEEP_INTERVAL);
	for (int index = 1; index < FIRST_RECORDER_STREAM; index++) {
		const struct stream *stream = &collector->streams.all[index];
		if (now >= stream->time.end)
			stop_sampling(collector, index, now);
		else if (stream->sweep_at && now >= stream->sweep_at)
			sweep(collector, index);
	}
}

static void await_samples(struct collector *collector)
{
	collector->asked.until = intake_drain(collector);
	if (!collector->asked.give_up_at)
		collector->asked.give_up_at = collector->asked.until + PATIENCE;
	if (collector->asked.finish)
		collector->asked.give_up_at = MIN(collector->asked.give_up_at,
		                                  collector->asked.until + PATIENCE_AT_THE_END);
	if (generated_owes_names(collector, collector->asked.until))
		workers_wake(collector->workers, false);
}

static void reject_threads(struct collector *collector, int index, struct cursor label_sets)
{
	const struct stack_table *stacks = &collector->stacks;

	while (label_sets.left >= sizeof(uint32_t)) {
		uint32_t label_set = cursor_u32(&label_sets);
		if (label_set < stacks->identities.count)
			sampler_reject(collector->sampler, index,
			               stacks->identities.items[label_set]);
	}
}

int control_handle(struct collector *collector, const struct feed_header *header,
                   struct cursor body)
{
	struct stream *stream = &collector->streams.all[header->stream];

	if (header->stream >= FIRST_RECORDER_STREAM)
		return -EBADMSG;
	switch (header->kind) {
	case FEED_SWEEP:
		collector->recorder.is_asked = true;
		return 0;
	case FEED_START:
		return start_capture(collector, header->stream, body);
	case FEED_STOP:
		if (header->stream == STREAM_HISTORY)
			return -EBADMSG;
		stop_sampling(collector, header->stream, monotonic_now());
		stream->is_stopping = true;
		await_samples(collector);
		return 0;
	case FEED_UNWANTED:
		if (header->stream != STREAM_HISTORY && stream->is_sampling &&
		    header->serial == collector->stacks.epoch)
			reject_threads(collector, header->stream, body);
		return 0;
	case FEED_FINISH:
	case FEED_FLUSH:
		collector->asked.finish |= header->kind == FEED_FINISH;
		collector->asked.flush = true;
		collector->recorder.is_asked |= collector->asked.finish;
		sweep_wall_history(collector,
		                   collector->asked.finish ? 0 : SHORTEST_WALL_SWEEP_PAUSE);
		collector->asked.flush_serial = MAX(collector->asked.flush_serial, header->serial);
		await_samples(collector);
		return 0;
	default:
		return -EBADMSG;
	}
}

bool control_answer(struct collector *collector, int64_t now)
{
	if (!collector->asked.give_up_at ||
	    (now < collector->asked.give_up_at &&
	     (recorder_owes_answer(collector) ||
	      workers_hold_samples_before(collector->workers, collector->asked.until) ||
	      generated_owes_names(collector, collector->asked.until))))
		return false;
	workers_give_up(collector->workers,
	                collector->asked.finish ? INT64_MAX : collector->asked.until);
	output_send_streams(collector, collector->asked.flush);
	for (int index = 1; index < STREAM_COUNT; index++) {
		if (collector->streams.all[index].is_stopping) {
			stream_close(&collector->streams.all[index]);
			processes_follow_tree(&collector->processes, index, 0, now);
			link_send(&collector->link, FEED_STOPPED, index, 0, NULL, 0);
		}
	}
	if (collector->asked.flush) {
		control_send_status(collector);
		link_send(&collector->link, FEED_FLUSHED, 0, collector->asked.flush_serial, NULL,
		          0);
	}
	collector->asked.give_up_at = 0;
	collector->asked.flush = false;
	return collector->asked.finish;
}
