/*
 * Usage: large_host COMMAND...
 * What many CPUs would ask of the rings' locks and of the collector's one thread. The command is
 * sampled as often as all the CPUs of one ring would be, and only its samples are ever copied.
 */
#include <bpf/bpf.h>
#include <err.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/sysinfo.h>

#include "base/clock.h"
#include "collector/intake.h"
#include "collector/output.h"
#include "collector/workers.h"
#include "ember/defaults.h"
#include "sample/bpf_rings.h"

#define STREAM 1
#define DURATION (10 * SECOND)
#define RECORD_SIZE (10 * 1024)
#define RING_SIZE (64 * MIB)
#define AT_ONCE 100
#define BATCHES 5000

struct writer {
	pthread_t thread;
	int cpu, program;
	struct ring *ring;
	double nanoseconds;
};

/* It reserves a record, which is all that is done under a ring's lock, and discards it. */
static int load_reserver(int ring_fd)
{
	const struct bpf_insn code[] = {
		{BPF_LD | BPF_DW, BPF_REG_1, BPF_PSEUDO_MAP_FD, .imm = ring_fd},
		{0},
		{BPF_ALU64 | BPF_MOV, BPF_REG_2, .imm = RECORD_SIZE},
		{BPF_ALU64 | BPF_MOV, BPF_REG_3},
		{BPF_JMP | BPF_CALL, .imm = BPF_FUNC_ringbuf_reserve},
		{BPF_JMP | BPF_JEQ, BPF_REG_0, .off = 4},
		{BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_1, BPF_REG_0},
		{BPF_ALU64 | BPF_MOV, BPF_REG_2, .imm = BPF_RB_NO_WAKEUP},
		{BPF_JMP | BPF_CALL, .imm = BPF_FUNC_ringbuf_discard},
		{BPF_ALU64 | BPF_MOV, BPF_REG_0, .imm = 1},
		{BPF_JMP | BPF_EXIT},
	};

	return bpf_prog_load(BPF_PROG_TYPE_SOCKET_FILTER, "reserve", "Dual MIT/GPL", code,
	                     ARRAY_LENGTH(code), NULL);
}

static void *reserve_records(void *context)
{
	struct writer *writer = context;
	char packet[64] = "";
	cpu_set_t own = {0};

	CPU_SET(writer->cpu, &own);
	sched_setaffinity(0, sizeof(own), &own);
	for (int batch = 0; batch < BATCHES; batch++) {
		LIBBPF_OPTS(bpf_test_run_opts, run, .data_in = packet,
		            .data_size_in = sizeof(packet), .repeat = AT_ONCE);
		if (bpf_prog_test_run_opts(writer->program, &run) < 0)
			err(1, "cannot run the program");
		writer->nanoseconds += (double)run.duration / BATCHES;
		*(volatile uint64_t *)writer->ring->consumer_page =
			*(volatile uint64_t *)writer->ring->producer_pages;
	}
	return NULL;
}

/* The mean time for a record, while each of so many CPUs does nothing else. */
static double time_reservations(int cpus, bool is_shared)
{
	AUTO_FREE struct writer *writers = allocate(cpus, sizeof(*writers));
	double mean = 0;

	for (int cpu = 0; cpu < cpus; cpu++) {
		struct writer *writer = &writers[cpu];
		*writer = writers[0];
		writer->cpu = cpu;
		if (cpu && is_shared)
			continue;
		int fd = ring_map_create(RING_SIZE);
		if (fd < 0 || ring_map_bpf(fd, RING_SIZE, &writer->ring) < 0 ||
		    (writer->program = load_reserver(fd)) < 0)
			err(1, "cannot make a ring and its program");
	}
	for (int cpu = 0; cpu < cpus; cpu++)
		pthread_create(&writers[cpu].thread, NULL, reserve_records, &writers[cpu]);
	for (int cpu = 0; cpu < cpus; cpu++) {
		pthread_join(writers[cpu].thread, NULL);
		mean += writers[cpu].nanoseconds / cpus;
	}
	for (int cpu = 0; cpu < (is_shared ? 1 : cpus); cpu++) {
		close(writers[cpu].program);
		ring_destroy(writers[cpu].ring);
	}
	return mean;
}

static void measure_locks(void)
{
	int cpus = MIN(get_nprocs(), CPUS_PER_RING);
	double alone = time_reservations(1, true), shared = time_reservations(cpus, true);

	printf("a reservation takes %.0f ns alone; on %d CPUs at once, %.0f ns in one ring and "
	       "%.0f ns in a ring each\n",
	       alone, cpus, shared, time_reservations(cpus, false));
	printf("at the time in one ring, %d CPUs hold their ring's lock %.3f%% of the time\n",
	       CPUS_PER_RING, 100 * shared * CPUS_PER_RING * EMBER_DEFAULT_FREQUENCY / SECOND);
}

static void measure_collector(struct collector *collector, uint32_t pid)
{
	uint64_t period = SECOND / EMBER_DEFAULT_FREQUENCY / CPUS_PER_RING;
	struct stream_request request = {.period = period, .pids = {&pid, 1}, .type = PROFILE_CPU};
	struct stream *stream = &collector->streams.all[STREAM];
	struct pollfd rings = {sampler_fd(collector->sampler), POLLIN};
	double samples = 0, lost = 0;
	struct error error;

	if (sampler_start_stream(collector->sampler, STREAM, &request, &error) < 0)
		errx(1, "%s", error.message);
	stream_open(stream, PROFILE_CPU, period, (struct span){0, INT64_MAX});

	int64_t began = monotonic_now(), spent = clock_read(CLOCK_PROCESS_CPUTIME_ID);
	while (monotonic_now() < began + DURATION) {
		workers_poll(collector->workers, &rings, 1, 250);
		intake_drain(collector);
		for (size_t i = 0; i < stream->rows.count; i++)
			samples += stream->rows.items[i].count;
		lost += stream->lost.count;
		output_send_rows(collector, true);
		collector->link.out.size = 0;
	}
	spent = clock_read(CLOCK_PROCESS_CPUTIME_ID) - spent;
	double elapsed = (double)(monotonic_now() - began);
	printf("at the rate of %d CPUs, %.0f samples a second, the collector takes %.1f us for "
	       "each, and %.0f are lost\n",
	       CPUS_PER_RING, samples * SECOND / elapsed, (double)spent / 1000 / samples, lost);
	sampler_stop_stream(collector->sampler, STREAM);
	stream_close(stream);
}

int main(int argc, char **argv)
{
	struct collector_settings settings = {0};
	struct collector *collector;
	struct error error;

	if (argc < 2)
		errx(2, "give a command that keeps one process busy");
	measure_locks();
	options_init(&collector_options, &settings);
	settings.always_on = false;
	if (collector_create(&settings, -1, -1, &collector, &error) < 0)
		errx(1, "%s", error.message);
	pid_t pid = fork();
	if (pid == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		execvp(argv[1], argv + 1);
		err(1, "%s", argv[1]);
	}
	if (pool_start(collector->pool) < 0)
		errx(1, "cannot start the workers");
	/* They read the kernel's symbols first. */
	while (!collector->kernel.table)
		workers_poll(collector->workers, NULL, 0, 50);
	measure_collector(collector, pid);
	kill(pid, SIGKILL);
	return 0;
}
