/*
 * Usage: replay COMMAND...
 * Records samples of the command, then feeds them through unwinding and resolving at full speed:
 * directly, and from the rings of large hosts. The samples stay in memory, and only the command's
 * own are ever copied.
 */
#include <err.h>
#include <linux/bpf.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/units.h"
#include "collector/intake.h"
#include "collector/output.h"
#include "collector/resolve.h"
#include "collector/workers.h"
#include "ember/defaults.h"
#include "profile/quality.h"
#include "sample/bpf_rings.h"
#include "sample/record.h"

#define RECORDED_SAMPLES 2000
#define PERIOD (2 * MILLISECOND)
#define STREAM 1
#define ROUNDS 7
#define PASSES_PER_ROUND 100
#define RING_SIZE (4 * MIB)

struct recording {
	struct collector *collector;
	uint32_t pid;
	VECTOR(struct resolver_input) inputs;
	struct buffer records; /* The same samples, as they were in the ring. */
};

static const void *keep(const void *bytes, size_t size)
{
	return size ? memcpy(allocate(size, 1), bytes, size) : NULL;
}

static uint32_t record_size(const struct sample_record *record)
{
	return sizeof(*record) + roundup(record->stack_size, 8);
}

static void record_sample(void *context, struct raw_sample *sample)
{
	struct recording *recording = context;

	if (sample->pid != recording->pid || sample->context != CONTEXT_USER)
		return;
	struct process *process = processes_of_sample(&recording->collector->processes, sample);
	struct resolver_input input = {*sample, process_share(process),
	                               space_share(process->space)};
	struct user_state *user = &input.sample.user;
	const struct sample_record *whole = (const void *)((const char *)sample->kernel -
	                                                   offsetof(struct sample_record, kernel));
	buffer_append(&recording->records, whole, record_size(whole));
	input.sample.kernel = keep(sample->kernel, sample->kernel_depth * sizeof(uint64_t));
	user->callchain = keep(user->callchain, user->callchain_length * sizeof(uint64_t));
	user->stack = keep(user->stack, user->stack_size);
	VECTOR_PUSH(recording->inputs, input);
}

static void record_event(void *context, const struct process_event *event)
{
	processes_apply(&((struct recording *)context)->collector->processes, event);
}

static void ignore_loss(void *context, int stream, double samples, double weight)
{
}

static void record(struct recording *recording)
{
	struct collector *collector = recording->collector;
	struct stream_request request = {
		.period = PERIOD, .pids = {&recording->pid, 1}, .type = PROFILE_CPU};
	struct error error;

	if (sampler_start_stream(collector->sampler, STREAM, &request, &error) < 0)
		errx(1, "%s", error.message);
	stream_open(&collector->streams.all[STREAM], PROFILE_CPU, PERIOD,
	            (struct span){0, INT64_MAX});
	while (recording->inputs.count < RECORDED_SAMPLES) {
		if (waitpid(recording->pid, NULL, WNOHANG) != 0)
			errx(1, "the command ended too soon");
		usleep(20000);
		sampler_drain(collector->sampler, monotonic_now(),
		              &(struct sampler_sink){record_sample, record_event, ignore_loss,
		                                     recording});
	}
	sampler_stop_stream(collector->sampler, STREAM);
}

static void send_and_discard(struct collector *collector)
{
	output_send_rows(collector, true);
	collector->link.out.size = 0;
}

/* Does a worker's part as well, so that all of the cost falls on this one thread. */
static void resolve_all(struct recording *recording)
{
	struct collector *collector = recording->collector;

	for (size_t i = 0; i < recording->inputs.count; i++) {
		struct resolver_input *input = &recording->inputs.items[i];
		for (struct pending_lookup pending;
		     (pending = resolve(collector, input, MAY_WAIT)).perform;)
			pending.perform(collector, input, &pending);
	}
	send_and_discard(collector);
}

static double samples_per_second(struct recording *recording, int passes)
{
	int64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);

	for (int pass = 0; pass < passes; pass++)
		resolve_all(recording);
	return (double)passes * recording->inputs.count * SECOND /
	       (clock_read(CLOCK_THREAD_CPUTIME_ID) - start);
}

static int by_value(const void *left, const void *right)
{
	return COMPARE(*(const double *)left, *(const double *)right);
}

static void measure(struct recording *recording)
{
	const struct stack_table *stacks = &recording->collector->stacks;
	struct quality quality = {0};
	double rates[ROUNDS];
	struct pending_lookup symbols = kernel_symbols_lookup(recording->collector);

	/* As the daemon does at its start. */
	symbols.perform(recording->collector, NULL, &symbols);
	double cold = samples_per_second(recording, 1);

	for (int round = 0; round < ROUNDS; round++)
		rates[round] = samples_per_second(recording, PASSES_PER_ROUND);
	qsort(rates, ROUNDS, sizeof(*rates), by_value);
	quality_add(&quality, stacks->profile);
	printf("%.0f samples of %.1f frames, %.1f%% complete, %u distinct stacks\n",
	       quality.samples, (quality.frames_named + quality.frames_unnamed) / quality.samples,
	       100 * quality.complete / quality.samples, stacks->profile->stacks.count);
	printf("first pass, which opens files and looks up names: %s samples a second\n",
	       format_count(cold).text);
	printf("later passes: %s samples a second (%s to %s)\n",
	       format_count(rates[ROUNDS / 2]).text, format_count(rates[0]).text,
	       format_count(rates[ROUNDS - 1]).text);
}

/* Deals the records out in turn until the rings are half full, when they wake the collector. */
static void fill_rings(const struct buffer *records, const struct ring_list *rings)
{
	uint64_t time = ((const struct sample_record *)records->data)->time;

	for (size_t at = 0, turn = 0;; turn++) {
		const struct sample_record *record = (const void *)(records->data + at);
		struct ring *ring = rings->items[turn % rings->count];
		uint64_t *head = ring->producer_pages;
		if (*head - ring->tail >= RING_SIZE / 2)
			return;
		uint64_t *place = (uint64_t *)(ring->data + *head % RING_SIZE);
		place[0] = record_size(record);
		memcpy(place + 1, record, place[0]);
		place[1] = time + turn;
		*head += BPF_RINGBUF_HDR_SZ + place[0];
		at = (at + place[0]) % records->size;
	}
}

static void take_record(void *collector, const struct ring *ring, struct cursor record)
{
	struct raw_sample sample;

	if (read_bpf_sample(record, &sample))
		intake_sample(collector, &sample);
}

/* The rings are plain memory, laid out as the kernel's are. They last until the program ends. */
static void measure_rings(struct recording *recording, int cpus)
{
	struct collector *collector = recording->collector;
	struct rings rings = {.epoll_fd = -1};
	double times[ROUNDS];

	for (int first = 0; first < cpus; first += CPUS_PER_RING) {
		struct ring *ring = NEW(struct ring);
		*ring = (struct ring){
			.next_time = RING_EMPTY,
			.kind = RING_BPF_SAMPLES,
			.fd = -1,
			.size = RING_SIZE,
			.consumer_page = NEW(uint64_t),
			.producer_pages = NEW(uint64_t),
			.data = allocate(2, RING_SIZE),
		};
		rings_add(&rings, ring);
	}
	for (int round = 0; round < ROUNDS; round++) {
		double samples = 0;
		fill_rings(&recording->records, &rings.samples);
		/* The collector sleeps between drains, and its caches go cold. */
		usleep(500000);
		int64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);
		rings_drain(&rings, monotonic_now(), take_record, collector);
		for (size_t i = 0; i < collector->streams.all[STREAM].rows.count; i++)
			samples += collector->streams.all[STREAM].rows.items[i].count;
		send_and_discard(collector);
		times[round] = (double)(clock_read(CLOCK_THREAD_CPUTIME_ID) - start) / samples;
	}
	qsort(times, ROUNDS, sizeof(*times), by_value);
	printf("%d CPUs, rings: %zu; %.1f us a sample (%.1f to %.1f), or %.1f%% of one CPU\n", cpus,
	       rings.samples.count, times[ROUNDS / 2] / 1000, times[0] / 1000,
	       times[ROUNDS - 1] / 1000,
	       100 * times[ROUNDS / 2] * cpus * EMBER_DEFAULT_FREQUENCY / SECOND);
}

static void record_and_measure(void *context)
{
	struct recording *recording = context;

	record(recording);
	/* It must outlive the first pass, which reads its files, but not compete for a CPU. */
	kill(recording->pid, SIGSTOP);
	measure(recording);
	for (int cpus = CPUS_PER_RING; cpus <= 256; cpus *= 4)
		measure_rings(recording, cpus);
}

int main(int argc, char **argv)
{
	struct collector_settings settings = {0};
	struct recording recording = {0};
	struct error error;

	if (argc < 2)
		errx(2, "give a command that keeps one process busy");
	options_init(&collector_options, &settings);
	settings.always_on = false;
	settings.sampler = SAMPLER_BPF;
	if (collector_create(&settings, -1, -1, &recording.collector, &error) < 0)
		errx(1, "%s", error.message);
	recording.pid = fork();
	if (recording.pid == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		execvp(argv[1], argv + 1);
		err(1, "%s", argv[1]);
	}
	pool_run_locked(recording.collector->pool, record_and_measure, &recording);
	kill(recording.pid, SIGKILL);
	return 0;
}
