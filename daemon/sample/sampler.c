#include "sample/sampler.h"

#include "base/clock.h"
#include "host/cpus.h"
#include "sample/events.h"
#include "sample/program.h"
#include "sample/record.h"

struct sampler {
	struct rings rings;
	struct events *events;
	struct program *program; /* NULL for the `perf` sampler, which has the next two instead. */
	struct control *own_control;
	struct credits *credits;
	struct control *control;
	struct error reason;
	uint64_t history_period, capture_period;
	uint64_t lost_seen[SHARED_STREAMS];
	const struct sampler_sink *sink;
};

void sampler_destroy(struct sampler *sampler)
{
	if (!sampler)
		return;
	events_destroy(sampler->events);
	program_destroy(sampler->program);
	rings_deinit(&sampler->rings);
	free(sampler->own_control);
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
		sampler->control = program_control(sampler->program);
	} else {
		sampler->control = sampler->own_control = NEW(struct control);
		sampler->credits = allocate(cpus_possible(), sizeof(struct credits));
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
		.memory = rings_memory(&sampler->rings) + sizeof(*sampler->control),
	};
}

int sampler_fd(const struct sampler *sampler)
{
	return sampler->rings.epoll_fd;
}

static uint64_t samples_per_second(const struct sampler *sampler)
{
	uint64_t rate = (sampler->history_period ? SECOND / sampler->history_period : 0) +
	                (sampler->capture_period ? SECOND / sampler->capture_period : 0);

	return rate * events_cpu_count(sampler->events);
}

static int set_timer(struct sampler *sampler, enum timer timer, uint64_t period,
                     struct error *error)
{
	if (sampler->program)
		program_grow_ring(sampler->program, samples_per_second(sampler));
	return events_set_timer(sampler->events, timer, period, error);
}

int sampler_set_history_period(struct sampler *sampler, uint64_t period, struct error *error)
{
	sampler->history_period = period;
	return set_timer(sampler, TIMER_HISTORY, period, error);
}

static int tune_capture_timer(struct sampler *sampler, struct error *error)
{
	uint64_t shortest = 0;

	for (int stream = 1; stream < SHARED_STREAMS; stream++) {
		uint64_t period = sampler->control->periods[stream];
		if (sampler->control->cpu_captures & 1U << stream &&
		    (!shortest || period < shortest))
			shortest = period;
	}
	sampler->capture_period = shortest;
	return set_timer(sampler, TIMER_CAPTURES, shortest, error);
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
	__atomic_or_fetch(&control->cpu_captures, 1U << stream, __ATOMIC_RELEASE);
	int status = tune_capture_timer(sampler, error);
	if (status < 0)
		sampler_stop_stream(sampler, stream);
	return status;
}

void sampler_stop_stream(struct sampler *sampler, int stream)
{
	struct error ignored;

	sampler->control->cpu_captures &= ~(1U << stream);
	tune_capture_timer(sampler, &ignored);
}

void sampler_turn_down(struct sampler *sampler, int stream, uint64_t identity)
{
	uint64_t key = verdict_key(sampler->control, stream, identity);

	if (identity)
		sampler->control->turned_down[key % FILTER_SLOTS] = key;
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
		sample->weight = 0;
	}
	if (sample->streams)
		sampler->sink->sample(sampler->sink->context, sample);
}

static void deliver_perf_loss(struct sampler *sampler, enum ring_kind kind, uint64_t count)
{
	const struct sampler_sink *sink = sampler->sink;

	if (kind == RING_HISTORY_SAMPLES) {
		sink->lost(sink->context, 0, count);
		return;
	}
	for (int stream = 1; stream < SHARED_STREAMS; stream++)
		if (sampler->control->cpu_captures & 1U << stream)
			sink->lost(sink->context, stream,
			           howmany(count * sampler->capture_period,
			                   sampler->control->periods[stream]));
}

static void deliver(void *context, const struct ring *ring, struct cursor record)
{
	struct sampler *sampler = context;
	const struct sampler_sink *sink = sampler->sink;
	struct process_event event;
	struct raw_sample sample;

	if (ring->kind == RING_BPF_SAMPLES) {
		if (read_bpf_sample(record, &sample))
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
	rings_drain(&sampler->rings, horizon, deliver, sampler);
	for (int stream = 0; stream < SHARED_STREAMS; stream++) {
		uint64_t lost = __atomic_load_n(&sampler->control->lost[stream], __ATOMIC_RELAXED);
		if (lost != sampler->lost_seen[stream])
			sink->lost(sink->context, stream, lost - sampler->lost_seen[stream]);
		sampler->lost_seen[stream] = lost;
	}
}

bool sampler_maintain(struct sampler *sampler, int64_t now)
{
	if (sampler->program)
		program_fit_ring(sampler->program, samples_per_second(sampler), now);
	return events_follow_hotplug(sampler->events, now);
}
