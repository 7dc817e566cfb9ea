/* Any event that --event names: exact counts by size, and stacks sampled by size. */
#include <bpf/bpf.h>

#include "base/units.h"
#include "sample/embedded.h"
#include "sample/triggers/counters.h"
#include "sample/triggers/probe/attachment.h"
#include "sample/triggers/probe/probe_state.h"

EMBED_BPF(probe);

#define SWEEP_INTERVAL (50 * MILLISECOND)
#define OPEN_SPANS 16384
#define CHARGED_THREADS 2048
/* Each CPU sets free entries of an LRU map aside, and evicts live ones if it finds none. */
#define ENTRIES_PER_CPU 128

struct probe_capture {
	struct probe_parameters asked;
	/* --until, then --event. They are attached in that order, so that no end is missed. */
	struct attachment attachments[2];
	bool follows_command;
	struct error shortfall; /* Why a descendant has no probes. */
	int64_t taken_off_after;
	struct intern listing;
};

struct probe_captures {
	struct probe_capture *of[SHARED_STREAMS];
	uint8_t serials[SHARED_STREAMS];
};

static struct probe_capture **capture_of(const struct trigger *trigger, int stream)
{
	return &((struct probe_captures *)trigger->state)->of[stream];
}

static int prepare(struct trigger *trigger, struct error *error)
{
	int spare = ENTRIES_PER_CPU * MAX(libbpf_num_possible_cpus(), 1);

	bpf_program__set_autoload(trigger_program(trigger, "ember_fentry"), false);
	bpf_program__set_autoload(trigger_program(trigger, "ember_fexit"), false);
	bpf_map__set_max_entries(bpf_object__find_map_by_name(trigger->object, "open_spans"),
	                         OPEN_SPANS + spare);
	bpf_map__set_max_entries(bpf_object__find_map_by_name(trigger->object, "overheads"),
	                         CHARGED_THREADS + spare);
	return 0;
}

static struct probe_state get_state(const struct trigger *trigger, uint32_t stream)
{
	struct probe_state state = {0};

	bpf_map_lookup_elem(trigger_map_fd(trigger, "probe_states"), &stream, &state);
	return state;
}

/* The stream's samplers are reset too, since their period was in another capture's unit. */
static void set_state(const struct trigger *trigger, uint32_t stream, struct probe_state state)
{
	const struct bpf_map *map = bpf_object__find_map_by_name(trigger->object, "probe_samplers");
	AUTO_FREE void *zeros =
		allocate(MAX(libbpf_num_possible_cpus(), 1), bpf_map__value_size(map));

	bpf_map_update_elem(bpf_map__fd(map), &stream, zeros, BPF_ANY);
	bpf_map_update_elem(trigger_map_fd(trigger, "probe_states"), &stream, &state, BPF_ANY);
}

static void detach(struct probe_capture *capture)
{
	for (size_t i = 0; i < ARRAY_LENGTH(capture->attachments); i++) {
		probes_remove(&capture->attachments[i].in_kernel);
		user_events_detach(&capture->attachments[i]);
	}
}

static void stop(struct trigger *trigger, int stream)
{
	AUTO_FREE struct probe_capture *capture = TAKE(*capture_of(trigger, stream));

	set_state(trigger, stream, (struct probe_state){0});
	detach(capture);
	intern_deinit(&capture->listing);
	counters_stop(trigger, stream);
}

static int attach(struct attachment *attachment, const struct stream_request *request,
                  struct error *error)
{
	enum event_source source = attachment->spec->source;

	if (event_is_in_process(attachment->spec))
		return user_events_attach(attachment, request, error);
	if (source == FROM_TRACEPOINT)
		return tracepoints_attach(attachment, error);
	return source == FROM_KPROBE ? kprobes_attach(attachment, error)
	                             : perf_counters_attach(attachment, error);
}

static int attach_all(struct trigger *trigger, int stream, const struct stream_request *request,
                      struct error *error)
{
	struct probe_capture *capture = *capture_of(trigger, stream);
	const struct probe_parameters *asked = &capture->asked;
	uint8_t *serial = &((struct probe_captures *)trigger->state)->serials[stream];
	struct attachment *until = &capture->attachments[0], *event = &capture->attachments[1];

	*serial = *serial % UINT8_MAX + 1;
	uint32_t limit = asked->max_overhead ?: DEFAULT_MAX_OVERHEAD;
	set_state(trigger, stream,
	          (struct probe_state){.max_overhead = limit < 100 ? limit : 0, .serial = *serial});
	*event = (struct attachment){trigger, request->prober, &asked->event, asked->weight,
	                             .role = {.stream = stream, .serial = *serial}};
	if (asked->until.source) {
		event->weight = (struct weight_choice){BY_COUNT};
		event->role.value = PROBE_LATENCY;
		event->role.pairing = PAIRED_BY_THREAD;
		*until = *event;
		until->spec = &asked->until;
		until->role.ends = event->role.begins = true;
		TRY(attach(until, request, error));
	}
	return attach(event, request, error);
}

/* A pattern without a source lists a process's events if one is selected, or else the kernel's. */
static int list(struct probe_capture *capture, const struct stream_request *request,
                struct error *error)
{
	bool has_process = request->pids.count || request->tids.count;
	uint32_t wanted = capture->asked.event.source;
	struct event_spec pattern = capture->asked.event;

	for (pattern.source = FROM_UPROBE; pattern.source < EVENT_SOURCE_COUNT; pattern.source++) {
		bool is_in_process = event_is_in_process(&pattern);
		if (wanted ? pattern.source != wanted : is_in_process != has_process)
			continue;
		struct intern *listing = &capture->listing;
		int status = is_in_process ? user_events_list(&pattern, request, listing, error)
		             : pattern.source == FROM_TRACEPOINT
		                     ? tracepoints_list(&pattern, listing, error)
		             : pattern.source == FROM_KPROBE
		                     ? kprobes_list(&pattern, listing, error)
		                     : perf_counters_list(&pattern, listing, error);
		if (wanted || is_in_process)
			TRY(status);
	}
	return 0;
}

#define END_TEXT(array) ((array)[sizeof(array) - 1] = '\0')

static int start(struct trigger *trigger, int stream, const struct stream_request *request,
                 struct error *error)
{
	struct probe_capture *capture = *capture_of(trigger, stream) = NEW(struct probe_capture);
	struct probe_parameters *asked = &capture->asked;

	*asked = *PROBE_PARAMETERS(request->parameters);
	END_TEXT(asked->event.path);
	END_TEXT(asked->event.name);
	END_TEXT(asked->until.path);
	END_TEXT(asked->until.name);
	END_TEXT(asked->weight.name);
	capture->follows_command = request->tree && (event_is_in_process(&asked->event) ||
	                                             event_is_in_process(&asked->until));
	capture->listing.holds_text = true;
	int status = probe_parameters_check(asked, error)
	                     ?: asked->only_lists ? list(capture, request, error)
	                                          : attach_all(trigger, stream, request, error);
	if (status < 0)
		stop(trigger, stream);
	return status;
}

static int64_t sweep(struct trigger *trigger, int stream, const struct trigger_sink *sink)
{
	struct probe_capture *capture = *capture_of(trigger, stream);

	if (get_state(trigger, stream).hot_tid) {
		capture->taken_off_after =
			monotonic_now() - (int64_t)trigger->control->starts[stream];
		detach(capture);
		return 0;
	}
	for (size_t i = 0; capture->follows_command && i < ARRAY_LENGTH(capture->attachments); i++)
		if (capture->attachments[i].tasks.count)
			user_events_follow(&capture->attachments[i], &capture->shortfall);
	return monotonic_now() + SWEEP_INTERVAL;
}

static void add_notes(const struct trigger *trigger, int stream, const struct trigger_sink *sink)
{
	const struct probe_capture *capture = *capture_of(trigger, stream);
	struct probe_state state = get_state(trigger, stream);
	struct error note;

	if (state.hot_tid) {
		int64_t after = capture->taken_off_after
		                        ?: (int64_t)(trigger->control->ends[stream] -
		                                     trigger->control->starts[stream]);
		fail(&note, 0,
		     "the probes were taken off after %.1f s, since they took over %u%% of the "
		     "time "
		     "of thread %u, so later events are missing: raise --max-overhead",
		     (double)after / SECOND, state.max_overhead, state.hot_tid);
		sink->note(sink->context, note.message);
	} else if (state.begun > state.ended) {
		fail(&note, 0,
		     "%s of %s began and were not seen to end, so they are left out: they were "
		     "still "
		     "running, or left another way, such as by an exception",
		     format_count(state.begun - state.ended).text, format_count(state.begun).text);
		sink->note(sink->context, note.message);
	}
	if (capture->shortfall.message[0]) {
		fail(&note, 0, "some events are missing, since %s", capture->shortfall.message);
		sink->note(sink->context, note.message);
	} else if (capture->follows_command && trigger->control->forked_trees & 1U << stream) {
		sink->note(sink->context, "a process that the command starts runs for up to 50 ms "
		                          "before it is probed, so its first events are missing, "
		                          "or all if it is brief");
	}
}

static void flush(struct trigger *trigger, int stream, const struct trigger_sink *sink)
{
	const struct intern *listing = &(*capture_of(trigger, stream))->listing;

	for (uint32_t id = 0; id < listing->count; id++)
		sink->note(sink->context, intern_key(listing, id));
	add_notes(trigger, stream, sink);
	counters_flush(trigger, stream, sink);
}

static bool amend(struct raw_sample *sample)
{
	sample->count = (double)sample->weight / MAX(sample->detail[0], 1);
	return true;
}

static void name_event(const void *event, char name[LEAF_NAME_SIZE])
{
	snprintf(name, LEAF_NAME_SIZE, "event");
}

const struct trigger_kind probe_trigger = {
	probe_bpf,      probe_bpf_end,      "Linux 6.1 or later", sizeof(struct probe_captures),
	.period = 1,    .prepare = prepare, .start = start,       .sweep = sweep,
	.flush = flush, .stop = stop,       .amend = amend,       .name_event = name_event,
};
