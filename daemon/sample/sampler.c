#include "sample/sampler.h"

#include <bpf/bpf.h>
#include <sched.h>

#include "base/clock.h"
#include "host/cpus.h"
#include "sample/bpf/snapshot_shared.h"
#include "sample/events.h"
#include "sample/program.h"
#include "sample/record.h"
#include "sample/triggers/stalls/wait_class.h"
#include "sample/triggers/triggers.h"

/* Triggers fire in bursts, so their ring is never sized for less than this. */
#define LOWEST_TRIGGER_RATE 2000
/* Event triggers sample at a multiple of the frequency, so a short burst gets enough samples. */
#define EVENT_SAMPLES_PER_HERTZ 10
#define HIGHEST_EVENT_RATE 4000

struct sampler {
	struct rings rings;
	struct events *events;
	struct program *program; /* NULL for the `perf` sampler, which owns the next two instead. */
	struct credits *credits;
	struct control *control;
	struct trigger *triggers[STREAM_COUNT];
	uint64_t trigger_rates[SHARED_STREAMS];
	struct error reason;
	uint64_t history_period, capture_period;
	uint64_t lost_seen[STREAM_COUNT], lost_weights_seen[STREAM_COUNT];
	const struct sampler_sink *sink;
	uint64_t layout_uses, layouts_used[LAYOUT_SLOTS]; /* To find the least recently used. */
};

void sampler_destroy(struct sampler *sampler)
{
	if (!sampler)
		return;
	for (int stream = 1; stream < STREAM_COUNT; stream++)
		triggers_stop(sampler->triggers, stream);
	events_destroy(sampler->events);
	if (sampler->program)
		program_destroy(sampler->program);
	else
		free(sampler->control);
	rings_deinit(&sampler->rings);
	free(sampler->credits);
	free(sampler);
}
DEFINE_CLEANUP(struct sampler *, sampler_destroy)

int sampler_create(enum sampler_choice choice, struct sampler **ret, struct error *error)
{
	AUTO(sampler_destroy) struct sampler *sampler = NEW(struct sampler);
	struct error *reason = &sampler->reason;

	if (rings_init(&sampler->rings) < 0)
		return fail(error, -errno, "cannot create an epoll set: raise `ulimit -n`");
	fail(reason, 0, choice == SAMPLER_AUTO ? "this kernel supports it" : "it was asked for");
	int status = choice == SAMPLER_PERF
	                     ? 0
	                     : program_load(&sampler->rings, &sampler->program, reason);
	if (status < 0 && choice == SAMPLER_BPF)
		return fail(error, status, "%s; or pass --sampler perf", reason->message);
	if (sampler->program) {
		sampler->control = sampler->program->control;
	} else {
		sampler->control = NEW(struct control);
		sampler->credits = allocate(cpus_possible(), sizeof(struct credits));
		/*
		 * Each sample wakes this thread. If that preempted the sampled one, programs would
		 * take turns in step with the timer, and one could get a fifth too few samples.
		 */
		sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
	}
	TRY(events_create(&sampler->rings, sampler->program ? program_fd(sampler->program) : -1,
	                  &sampler->events, error));
	*ret = TAKE(sampler);
	return 0;
}

struct sampler_status sampler_status(const struct sampler *sampler)
{
	return (struct sampler_status){
		.name = sampler->program ? "bpf" : "perf",
		.reason = sampler->reason.message,
		.describes_tasks = sampler->program != NULL,
		.cpus = events_cpu_count(sampler->events),
		.memory = rings_memory(&sampler->rings),
	};
}

int sampler_fd(const struct sampler *sampler)
{
	return sampler->rings.epoll_fd;
}

static int cpus_per_ring(const struct sampler *sampler)
{
	return bpf_rings_cpus(&sampler->program->rings, events_cpu_count(sampler->events));
}

/* The expected rate into one BPF ring. */
static uint64_t samples_per_second(const struct sampler *sampler)
{
	uint64_t rate = (sampler->history_period ? SECOND / sampler->history_period : 0) +
	                (sampler->capture_period ? SECOND / sampler->capture_period : 0);

	rate *= cpus_per_ring(sampler);
	for (int stream = 1; stream < SHARED_STREAMS; stream++)
		rate += sampler->trigger_rates[stream];
	return rate;
}

static int set_timer(struct sampler *sampler, enum timer timer, uint64_t period,
                     struct error *error)
{
	if (sampler->program)
		bpf_rings_grow(&sampler->program->rings, samples_per_second(sampler));
	return events_set_timer(sampler->events, timer, period, error);
}

int sampler_set_history_period(struct sampler *sampler, uint64_t period, struct error *error)
{
	sampler->history_period = period;
	return set_timer(sampler, TIMER_HISTORY, period, error);
}

static uint64_t shortest_period(const struct sampler *sampler, uint32_t streams)
{
	uint64_t shortest = 0;

	for (int stream = 1; stream < SHARED_STREAMS; stream++) {
		uint64_t period = sampler->control->periods[stream];
		if (streams & 1U << stream && (!shortest || period < shortest))
			shortest = period;
	}
	return shortest;
}

static int tune_capture_timer(struct sampler *sampler, struct error *error)
{
	sampler->capture_period = shortest_period(sampler, sampler->control->cpu_captures);
	return set_timer(sampler, TIMER_CAPTURES, sampler->capture_period, error);
}

/* Wall captures share a timer too, but weigh its ticks by what their trigger has measured. */
static int tune_wall_timer(struct sampler *sampler, struct error *error)
{
	uint32_t streams = sampler->control->of_type[PROFILE_WALL];

	if (streams) {
		const struct trigger *trigger = sampler->triggers[__builtin_ctz(streams)];
		events_set_trigger_program(sampler->events,
		                           bpf_program__fd(trigger_program(trigger, "ember_tick")));
	}
	return events_set_timer(sampler->events, TIMER_TRIGGER, shortest_period(sampler, streams),
	                        error);
}

static void set_filter(struct id_filter *filter, int stream, struct id_set ids)
{
	uint32_t bit = 1U << stream;

	filter->unfiltered = ids.count ? filter->unfiltered & ~bit : filter->unfiltered | bit;
	for (size_t slot = 0; slot < FILTER_SLOTS; slot++)
		filter->slots[slot] &= ~bit;
	for (size_t i = 0; i < ids.count; i++)
		filter->slots[ids.items[i] % FILTER_SLOTS] |= bit;
}

uint64_t sampler_default_period(enum profile_type type)
{
	const struct trigger_kind *kind = trigger_kind_of(type);

	return kind ? kind->period : 0;
}

int sampler_call_trigger(struct sampler *sampler, const struct trigger_call *call)
{
	struct trigger *trigger = sampler->triggers[call->stream];

	if (call->step == TRIGGER_BEGIN && trigger && trigger->kind->begin)
		trigger->kind->begin(trigger, call->stream, &call->sink);
	if (call->step == TRIGGER_FLUSH && trigger && trigger->kind->flush)
		trigger->kind->flush(trigger, call->stream, &call->sink);
	if (call->step == TRIGGER_REVIEW && trigger)
		trigger->kind->review(trigger, call->review, &call->sink);
	if (call->step == TRIGGER_SWEEP && trigger && trigger->kind->sweep)
		call->review->due = trigger->kind->sweep(trigger, call->stream, &call->sink);
	if (call->step == TRIGGER_UNLOAD)
		triggers_stop(sampler->triggers, call->stream);
	if (call->step == TRIGGER_ADD_WALKS && sampler->program) {
		program_add_walks(sampler->program, call->runtimes);
		triggers_add_walks(sampler->triggers, sampler->program);
	}
	if (call->step != TRIGGER_LOAD)
		return 0;
	if (!trigger_kind_of(call->request->type))
		return fail(call->error, -ENOTSUP,
		            "this release has no trigger for it: use --type cpu");
	if (!sampler->program)
		return fail(call->error, -ENOTSUP,
		            "it needs the bpf sampler, and emberd runs the perf sampler because %s",
		            sampler->reason.message);
	return triggers_start(sampler->triggers, sampler->program, call->stream, call->request,
	                      call->error);
}

struct fate sampler_fate(const struct sampler *sampler, int stream, uint64_t allocation_id,
                         bool is_final)
{
	const struct trigger *trigger = sampler->triggers[stream];

	return trigger && trigger->kind->fate
	               ? trigger->kind->fate(trigger, allocation_id, is_final)
	               : (struct fate){FATE_RELEASED};
}

static void arm_trigger(struct sampler *sampler, int stream, const struct stream_request *request)
{
	struct control *control = sampler->control;
	uint64_t rate = (uint64_t)request->frequency * cpus_per_ring(sampler);

	sampler->trigger_rates[stream] = MAX(rate, LOWEST_TRIGGER_RATE);
	bpf_rings_grow(&sampler->program->rings, samples_per_second(sampler));
	control->event_rates[stream] =
		MIN(request->frequency * EVENT_SAMPLES_PER_HERTZ, HIGHEST_EVENT_RATE);
	control->parameters[stream] = request->parameters;
	control->starts[stream] = request->start;
	control->ends[stream] = request->end;
	control->tree_roots[stream] = request->tree;
	control->forked_trees &= ~(1ULL << stream);
	control->tree_streams |= (uint32_t)(request->tree != 0) << stream;
	control->generations[stream] = control->generation + 1;
	__atomic_or_fetch(&control->of_type[request->type], 1U << stream, __ATOMIC_RELEASE);
	/* This goes last: BPF programs cache what they derive from the above until it changes. */
	__atomic_add_fetch(&control->generation, 1, __ATOMIC_RELEASE);
}

int sampler_start_stream(struct sampler *sampler, int stream, const struct stream_request *request,
                         struct error *error)
{
	struct control *control = sampler->control;

	set_filter(&control->pids, stream, request->pids);
	set_filter(&control->tids, stream, request->tids);
	set_filter(&control->cpus, stream, request->cpus);
	control->periods[stream] = request->period;
	control->salts[stream] = mix(monotonic_now(), stream);
	sampler->lost_seen[stream] = control->lost[stream];
	sampler->lost_weights_seen[stream] = control->lost_weights[stream];
	if (request->type > PROFILE_CPU)
		arm_trigger(sampler, stream, request);
	else
		__atomic_or_fetch(&control->cpu_captures, 1U << stream, __ATOMIC_RELEASE);
	int status = tune_capture_timer(sampler, error) ?: tune_wall_timer(sampler, error);
	if (status < 0)
		sampler_stop_stream(sampler, stream);
	return status;
}

void sampler_end_stream(struct sampler *sampler, int stream, int64_t end)
{
	sampler->control->ends[stream] = end;
}

void sampler_stop_stream(struct sampler *sampler, int stream)
{
	struct error ignored;

	for (int type = 0; type < PROFILE_TYPE_COUNT; type++)
		sampler->control->of_type[type] &= ~(1U << stream);
	sampler->trigger_rates[stream] = 0;
	sampler->control->tree_streams &= ~(1U << stream);
	sampler->control->cpu_captures &= ~(1U << stream);
	tune_capture_timer(sampler, &ignored);
	tune_wall_timer(sampler, &ignored);
}

void sampler_reject(struct sampler *sampler, int stream, uint64_t identity)
{
	uint64_t key = rejection_key(sampler->control, stream, identity);

	if (identity)
		sampler->control->rejected[key % FILTER_SLOTS] = key;
}

uint32_t sampler_take_alarms(struct sampler *sampler)
{
	uint32_t streams = 0;

	for (int stream = FIRST_RECORDER_STREAM; sampler->control && stream < STREAM_COUNT;
	     stream++)
		if (sampler->control->wants_review[stream])
			streams |= __atomic_exchange_n(&sampler->control->wants_review[stream], 0,
			                               __ATOMIC_RELAXED)
			           << stream;
	return streams;
}

void sampler_classify_wait(struct sampler *sampler, uint32_t signature, enum thread_state state)
{
	learn_class(sampler->control, signature, class_of_state(state));
}

static uint16_t use_layout(struct sampler *sampler, uint16_t number)
{
	sampler->layouts_used[number % LAYOUT_SLOTS] = ++sampler->layout_uses;
	return number;
}

uint16_t sampler_add_layout(struct sampler *sampler, struct interpreter_layout layout)
{
	struct interpreter_layout *layouts = sampler->control->layouts;
	size_t oldest = 0;

	for (size_t i = 0; i < LAYOUT_SLOTS; i++) {
		layout.number = layouts[i].number;
		if (memcmp(&layout, &layouts[i], sizeof(layout)) == 0)
			return use_layout(sampler, layout.number);
		if (sampler->layouts_used[i] < sampler->layouts_used[oldest])
			oldest = i;
	}
	/* The slot's next number, which is never 0. */
	layout.number =
		(uint16_t)((layouts[oldest].number ?: oldest) + LAYOUT_SLOTS) ?: LAYOUT_SLOTS;
	layouts[oldest] = layout;
	return use_layout(sampler, layout.number);
}

struct interpreter_layout sampler_layout(const struct sampler *sampler, uint16_t number)
{
	const struct interpreter_layout *layout = layout_numbered(sampler->control, number);

	return layout ? *layout : (struct interpreter_layout){0};
}

void sampler_take_snapshots(struct sampler *sampler, uint32_t program, uint16_t layout)
{
	set_layout_number(sampler->control, program, layout);
}

void sampler_take_labels(struct sampler *sampler, uint32_t program, uint32_t pid,
                         const struct label_source *source)
{
	if (!sampler->program)
		return;
	bpf_map_update_elem(
		bpf_object__find_map_fd_by_name(sampler->program->object, "label_sources"),
		&(struct label_source_key){program, pid}, source, BPF_ANY);
	notes_on(sampler->control, program)->may_have_labels = true;
}

void sampler_expect_generated_code(struct sampler *sampler, uint32_t program)
{
	notes_on(sampler->control, program)->generates_code = program;
}

void sampler_expect_other_stacks(struct sampler *sampler, uint32_t program)
{
	notes_on(sampler->control, program)->leaves_copy = program;
}

void sampler_forget_programs(struct sampler *sampler)
{
	memset(sampler->control->seen, 0, sizeof(sampler->control->seen));
}

void sampler_resend_names(struct sampler *sampler)
{
	memset(sampler->control->names_sent, 0, sizeof(sampler->control->names_sent));
}

/* Does for the `perf` sampler what the BPF program does in the kernel. */
static void deliver_perf_sample(struct sampler *sampler, int cpu, struct raw_sample *sample)
{
	const struct control *control = sampler->control;

	sample->cpu = cpu;
	sample->streams = 1;
	if (is_capture_period(sample->weight)) {
		uint32_t streams = control->cpu_captures &
		                   streams_selecting(control, sample->pid, sample->tid, cpu);
		sample->streams =
			streams_due(control, &sampler->credits[cpu], streams, sample->weight);
		sample->count = sample->weight = 0;
	}
	if (sample->streams)
		sampler->sink->sample(sampler->sink->context, sample);
}

static void deliver_perf_loss(struct sampler *sampler, enum ring_kind kind, uint64_t count)
{
	const struct sampler_sink *sink = sampler->sink;

	if (kind == RING_HISTORY_SAMPLES) {
		sink->lost(sink->context, 0, count, 0);
		return;
	}
	for (int stream = 1; stream < SHARED_STREAMS; stream++)
		if (sampler->control->cpu_captures & 1U << stream)
			sink->lost(sink->context, stream,
			           howmany(count * sampler->capture_period,
			                   sampler->control->periods[stream]),
			           0);
}

static bool amend(struct cursor record, struct raw_sample *sample)
{
	const struct sample_record *head = cursor_bytes(&record, sizeof(*head));
	const struct trigger_kind *kind = trigger_kind_of(head->measure.type);

	return !kind || !kind->amend || kind->amend(sample);
}

static void deliver(void *context, const struct ring *ring, struct cursor record)
{
	struct sampler *sampler = context;
	const struct sampler_sink *sink = sampler->sink;
	struct process_event event;
	struct raw_sample sample;

	if (ring->kind == RING_BPF_SAMPLES) {
		if (!read_bpf_sample(record, &sample) || !amend(record, &sample))
			return;
		if (sample.snapshot_size >= sizeof(struct snapshot_head))
			use_layout(sampler,
			           ((const struct snapshot_head *)sample.snapshot)->layout);
		sink->sample(sink->context, &sample);
	} else if (ring->kind == RING_PROCESS_EVENTS) {
		if (read_process_event(record, &event))
			sink->event(sink->context, &event);
	} else if (read_perf_sample(record, &sample)) {
		deliver_perf_sample(sampler, ring->cpu, &sample);
	} else if (read_process_event(record, &event) && event.kind == EVENT_RECORDS_LOST) {
		deliver_perf_loss(sampler, ring->kind, event.size);
	}
}

void sampler_drain(struct sampler *sampler, int64_t horizon, const struct sampler_sink *sink)
{
	sampler->sink = sink;
	events_take_turns(sampler->events, horizon);
	rings_drain(&sampler->rings, horizon, deliver, sampler);
	if (sampler->program)
		bpf_rings_resize_next(&sampler->program->rings);
	for (int stream = 0; stream < STREAM_COUNT; stream++) {
		uint64_t lost = __atomic_load_n(&sampler->control->lost[stream], __ATOMIC_RELAXED);
		uint64_t weight = sampler->control->lost_weights[stream];
		if (lost == sampler->lost_seen[stream])
			continue;
		sink->lost(sink->context, stream, lost - sampler->lost_seen[stream],
		           weight - sampler->lost_weights_seen[stream]);
		sampler->lost_weights_seen[stream] = weight;
		sampler->lost_seen[stream] = lost;
	}
}

bool sampler_maintain(struct sampler *sampler, int64_t now)
{
	if (sampler->program)
		bpf_rings_fit(&sampler->program->rings, samples_per_second(sampler), now);
	return events_follow_hotplug(sampler->events, now);
}
