/*
 * Samples of our own traced children go through the real collector and its threads, and come out
 * on the feed as stacks. Only the sampler is a stand-in, so this needs no perf events and no root.
 */
#include <elf.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "collector/collector.h"
#include "ember/feed.h"
#include "profile/encoding.h"
#include "runtime/recognition.h"
#include "runtime/snapshot.h"
#include "snapshot.h"
#include "unit.h"

#define COMPILE "gcc -O2 -D_GNU_SOURCE -pthread tests/workloads/stacks.c -o $T/stacks"
#define PYTHON "/usr/bin/python3"
#define MAX_SAMPLES 200
#define SHORTEST_DEADLINE (2 * SECOND)

static struct raw_sample samples[MAX_SAMPLES];
static char *stacks[MAX_SAMPLES]; /* What each came out as: "root;...;leaf". */
static size_t sample_count;
static atomic_bool is_due;
static struct interpreter_layout layout;

#define STAND_IN(type, name, ...)        \
	type __wrap_##name(__VA_ARGS__); \
	type __wrap_##name(__VA_ARGS__)

/* A row keeps its sample's weight, which tells them apart. */
STAND_IN(void, sampler_drain, struct sampler *s, int64_t until, const struct sampler_sink *sink)
{
	if (!atomic_exchange(&is_due, false))
		return;
	for (size_t i = 0; i < sample_count; i++) {
		struct raw_sample sample = samples[i];
		sample.time = until;
		sample.weight = i + 1;
		sample.count = 1;
		sink->sample(sink->context, &sample);
	}
}

/* clang-format off */
STAND_IN(int, sampler_create, enum sampler_choice c, struct sampler **ret, struct error *e) { *ret = NULL; return 0; }
STAND_IN(struct sampler_status, sampler_status, const struct sampler *s)
{ return (struct sampler_status){"replay", "", true, 1}; }
STAND_IN(int, sampler_fd, const struct sampler *s) { return -1; }
STAND_IN(bool, sampler_maintain, struct sampler *s, int64_t now) { return false; }
STAND_IN(int, sampler_set_history_period, struct sampler *s, uint64_t p, struct error *e) { return 0; }
STAND_IN(void, sampler_forget_programs, struct sampler *s) {}
STAND_IN(void, sampler_expect_other_stacks, struct sampler *s, uint32_t program) {}
STAND_IN(void, sampler_expect_generated_code, struct sampler *s, uint32_t program) {}
STAND_IN(void, sampler_take_snapshots, struct sampler *s, uint32_t program, uint16_t number) {}
STAND_IN(uint64_t, process_context_address, uint32_t pid) { return 0; }
STAND_IN(uint16_t, sampler_add_layout, struct sampler *s, struct interpreter_layout added) { return 1; }
STAND_IN(struct interpreter_layout, sampler_layout, const struct sampler *s, uint16_t number) { return layout; }
/* clang-format on */

/* Keeps the tracee's latest snapshot. */
static struct raw_sample *record(const struct tracee *tracee)
{
	struct raw_sample *sample = &samples[sample_count++];
	size_t size = tracee->state.stack_size;

	*sample = (struct raw_sample){.pid = tracee->pid,
	                              .tid = tracee->pid,
	                              .streams = 1U << STREAM_HISTORY,
	                              .is_described = true,
	                              .identity = tracee->pid,
	                              .cgroup_token = 1,
	                              .comm = "workload",
	                              .thread = "workload",
	                              .user = tracee->state,
	                              .program = 1};
	sample->user.stack = memcpy(allocate(size, 1), tracee->state.stack, size);
	sample->user.callchain_length = 0;
	return sample;
}

static char *fold(const struct profile *profile, struct stack stack)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	for (size_t i = 0; i < stack.depth; i++) {
		const struct frame *frame = profile_frame(profile, stack.frames[i]);
		fprintf(out, i ? ";%s" : "%s", profile_string(profile, frame->name));
		if (frame->kind == FRAME_INTERPRETED)
			fprintf(out, ":%u", frame->line);
	}
	fclose(out);
	return text;
}

/* Plays the server's part. Gives the number of rows. */
static size_t flush(int feed, struct profile *profile)
{
	struct feed_header header = {.kind = FEED_FLUSH};
	struct error error;
	size_t rows = 0;

	ck_assert_int_eq(write(feed, &header, sizeof(header)), sizeof(header));
	while (header.kind != FEED_FLUSHED) {
		ck_assert_int_eq(recv(feed, &header, sizeof(header), MSG_WAITALL), sizeof(header));
		AUTO_FREE void *body = allocate(header.size + 1, 1);
		if (header.size)
			ck_assert_int_eq(recv(feed, body, header.size, MSG_WAITALL), header.size);
		if (header.kind != FEED_ROWS)
			continue;
		ck_assert_int_eq(profile_decode_additions(profile, body, header.size, &error), 0);
		for (size_t i = 0; i < profile->rows.count; i++, rows++) {
			const struct row *row = &profile->rows.items[i];
			size_t index = (size_t)row->weight - 1;
			ck_assert_uint_lt(index, sample_count);
			free(stacks[index]);
			stacks[index] = fold(profile, profile_stack(profile, row->stack));
		}
	}
	return rows;
}

static void *run_collector(void *collector)
{
	struct error error;

	collector_run(collector, &error);
	ck_abort_msg("%s", error.message);
	return NULL;
}

static int start_collector(void)
{
	struct collector_settings settings = {99, .max_samples_per_second = 1000,
	                                      .always_on = true};
	struct collector *collector;
	struct error error;
	pthread_t thread;
	int ends[2];

	ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
	ck_assert_int_eq(collector_create(&settings, ends[0], -1, &collector, &error), 0);
	ck_assert_int_eq(pthread_create(&thread, NULL, run_collector, collector), 0);
	pthread_detach(thread);
	return ends[1];
}

/* Fills `stacks`. A second replay meets what the first has cached. */
static void replay(void)
{
	static struct profile *profile;
	static int feed;
	int64_t began;

	if (!profile) {
		profile = profile_create(PROFILE_CPU);
		feed = start_collector();
	}
	/* On a machine so slow that a lookup may have passed its deadline, names are rightly late.
	 */
	do {
		began = monotonic_now();
		is_due = true;
		ck_assert_uint_eq(flush(feed, profile), sample_count);
	} while (monotonic_now() - began >= SHORTEST_DEADLINE);
}

static void assert_stack(size_t index, const char *pattern)
{
	ck_assert_msg(fnmatch(pattern, stacks[index], 0) == 0, "%.999s is not %s", stacks[index],
	              pattern);
}

START_TEST(native_stacks_are_named_through_shared_libraries)
{
	shell(COMPILE);
	AUTO(tracee_destroy) struct tracee *sorting = tracee_start("$T/stacks sorting 60");
	AUTO(tracee_destroy) struct tracee *huge = tracee_start("$T/stacks huge_frame 60");

	tracee_run_until(sorting, ";compare");
	record(sorting);
	record(sorting)->is_described = false; /* As the `perf` sampler gives it. */
	tracee_run_until(huge, ";hot");
	record(huge);
	for (int round = 0; round < 2; round++) {
		replay();
		assert_stack(0, "_start;__libc_start_main*;main;run;sorting;*qsort*;compare");
		ck_assert_str_eq(stacks[1], stacks[0]);
		AUTO_FREE char *cut =
			format_text("%s;huge_frame;hot", gap_marker(GAP_STACK_NOT_COPIED));
		ck_assert_str_eq(stacks[2], cut);
	}
}

/* The snapshot's own walk looks up each address afresh, with no cache and no threads. */
START_TEST(consecutive_instructions_agree_with_a_plain_walk)
{
	static char *expected[MAX_SAMPLES];

	shell(COMPILE " -static");
	AUTO(tracee_destroy) struct tracee *tracee = tracee_start("$T/stacks sorting 60");

	tracee_run_until(tracee, ";compare");
	while (sample_count < MAX_SAMPLES) {
		ck_assert(tracee_step(tracee));
		tracee_snapshot(tracee, SNAPSHOT_STACK_BYTES, true);
		tracee_unwind(tracee);
		expected[sample_count] = copy_text(tracee_folded(tracee));
		record(tracee);
	}
	for (int round = 0; round < 2; round++) {
		replay();
		for (size_t i = 0; i < sample_count; i++)
			ck_assert_str_eq(stacks[i], expected[i]);
	}
}

static void note_asleep(struct raw_sample *sample)
{
	AUTO_BUFFER struct buffer text = {0};
	const char *counts = read_text_file(&text, "/proc/%u/schedstat", sample->pid);

	ck_assert_ptr_nonnull(counts);
	sample->asleep.arrivals = strtoull(strrchr(counts, ' '), NULL, 10);
#if defined(__x86_64__)
	struct user_regs_struct registers;
	ck_assert_int_eq(ptrace(PTRACE_GETREGS, sample->pid, 0, &registers), 0);
	sample->asleep.thread_pointer = registers.fs_base;
#else
	struct iovec to = {&sample->asleep.thread_pointer, sizeof(uint64_t)};
	ck_assert_int_eq(ptrace(PTRACE_GETREGSET, sample->pid, NT_ARM_TLS, &to), 0);
#endif
}

START_TEST(python_frames_take_the_place_of_the_interpreter)
{
	AUTO(tracee_destroy)
	struct tracee *tracee = tracee_start(PYTHON " -B tests/workloads/paused.py");
	AUTO_BUFFER struct buffer frames = {0};
	struct binary *binary;

	tracee_run_until(tracee, "pause");
	/* One is read while it sleeps, and the other comes with its frames, as from BPF. */
	note_asleep(record(tracee));
	ck_assert_int_eq(binary_open(open(PYTHON, O_RDONLY), &binary), 0);
	layout = runtime_identify(RUNTIME_python, binary, 0).layout;
	snapshot_walk_asleep(&layout, UNKNOWN_BIAS, &samples[0], &frames);
	binary_destroy(binary);
	struct raw_sample *running = record(tracee);
	running->snapshot = frames.data;
	running->snapshot_size = frames.size;
	for (int round = 0; round < 2; round++) {
		replay();
		assert_stack(0, "_start;*;<module> (paused.py):14;Queue.drain (paused.py):11;*;"
		                "wait (paused.py):6;*pause");
		ck_assert_ptr_null(strstr(stacks[0], "_PyEval_EvalFrameDefault"));
		ck_assert_str_eq(stacks[1], stacks[0]);
	}
}

UNIT_SUITE("replay", native_stacks_are_named_through_shared_libraries,
           consecutive_instructions_agree_with_a_plain_walk,
           python_frames_take_the_place_of_the_interpreter)
