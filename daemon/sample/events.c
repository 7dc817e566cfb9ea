#include "sample/events.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/sysinfo.h>

#include "base/clock.h"
#include "base/log.h"
#include "host/cpus.h"
#include "host/kernel.h"
#include "model/budget.h"
#include "sample/bpf/shared.h"
#include "sample/perf_open.h"
#include "sample/timer_pair.h"

#define SMALLEST_SAMPLE_RING (128 * KIB)
#define MANY_CPUS 16
#define REOPEN_INTERVAL (5 * SECOND)

struct event {
	int fd;
	struct ring *ring; /* If there is one, it owns the descriptor. */
};

struct cpu {
	struct event records;
	struct event timers[TIMER_COUNT][TIMER_SPEEDS];
	uint64_t time_enabled;
};

struct events {
	struct rings *rings;
	int program_fd, trigger_fd, online_fd;
	uint64_t periods[TIMER_COUNT];
	struct timer_turns turns[TIMER_COUNT];
	int64_t next_reopen;
	int possible, online;
	struct cpu cpus[];
};

static const struct event closed = {.fd = -1};

static void close_event(struct event *event)
{
	if (event->ring) {
		ioctl(event->fd, PERF_EVENT_IOC_DISABLE, 0);
		event->ring->is_retired = true;
	} else {
		close_scoped(&event->fd);
	}
	*event = closed;
}

static int command(const struct event *event, unsigned long request, uintptr_t argument)
{
	return ioctl(event->fd, request, argument) < 0 ? -errno : 0;
}

/* Rings are locked memory, so under a low limit a smaller one has to do. */
static int open_with_ring(struct events *events, struct perf_request request, enum ring_kind kind,
                          size_t size, struct event *ret)
{
	size_t smallest =
		kind == RING_PROCESS_EVENTS ? (size_t)getpagesize() : SMALLEST_SAMPLE_RING;
	/* Leave lockable memory for the later rings: a CPU has up to three sample rings. */
	size_t share = kernel_lockable_per_cpu() / (kind == RING_PROCESS_EVENTS ? 8 : 4);

	while (events->program_fd < 0 && size > MAX(share, smallest))
		size /= 2;
	for (; size >= smallest; size /= 2) {
		/* Without BPF, a sample must be read at once, or short processes exit first. */
		request.wakeup_bytes =
			kind == RING_HISTORY_SAMPLES ? PERF_STACK_COPY / 2 : size / 4;
		AUTO_CLOSE int fd = perf_open(&request);
		TRY(fd);
		if (ring_map_perf(fd, kind, request.cpu, size, &ret->ring) == 0) {
			ret->fd = take_fd(&fd);
			rings_add(events->rings, ret->ring);
			return 0;
		}
	}
	return -ENOBUFS;
}

static size_t sample_ring_size(const struct events *events, uint64_t period)
{
	size_t size = events->possible > MANY_CPUS ? 512 * KIB : MIB;
	/* Each CPU has two timers, and for a moment a ring that is being replaced. */
	size_t most = budget_share(SHARE_RINGS) / 3 / get_nprocs();

	if (period < 15 * MILLISECOND)
		size *= period < 5 * MILLISECOND ? 8 : 2;
	while (size > MAX(most, SMALLEST_SAMPLE_RING))
		size /= 2;
	return size;
}

static int open_bpf_pair(struct event *pair, int cpu, uint64_t period, int program_fd)
{
	for (int speed = 0; speed < TIMER_SPEEDS; speed++) {
		TRY(pair[speed].fd =
		            perf_open(&(struct perf_request){PERF_BPF_TIMER, cpu, period}));
		TRY(command(&pair[speed], PERF_EVENT_IOC_SET_BPF, program_fd));
	}
	return 0;
}

static int open_sampling_pair(struct events *events, struct event *pair, int cpu, uint64_t period)
{
	struct perf_request request = {PERF_SAMPLING_TIMER, cpu, period};
	enum ring_kind kind =
		is_capture_period(period) ? RING_CAPTURE_SAMPLES : RING_HISTORY_SAMPLES;

	TRY(open_with_ring(events, request, kind, sample_ring_size(events, period),
	                   &pair[TIMER_FAST]));
	TRY(pair[TIMER_SLOW].fd = perf_open(&request));
	return command(&pair[TIMER_SLOW], PERF_EVENT_IOC_SET_OUTPUT, pair[TIMER_FAST].fd);
}

static int open_timer(struct events *events, int cpu, enum timer timer)
{
	struct event *pair = events->cpus[cpu].timers[timer];
	uint64_t period = timer_period(events->periods[timer], timer == TIMER_CAPTURES);
	int program = timer == TIMER_TRIGGER ? events->trigger_fd : events->program_fd;
	uint64_t own_periods[TIMER_SPEEDS];

	if (events->periods[timer] == 0)
		return 0;
	TRY(events->program_fd >= 0 ? open_bpf_pair(pair, cpu, period, program)
	                            : open_sampling_pair(events, pair, cpu, period));
	/* Samples go on reporting the period that their event was opened with: the stated one. */
	timer_pair_periods(period, timer_random(), own_periods);
	for (int speed = 0; speed < TIMER_SPEEDS; speed++)
		TRY(command(&pair[speed], PERF_EVENT_IOC_PERIOD, (uintptr_t)&own_periods[speed]));
	return command(&pair[events->turns[timer].running], PERF_EVENT_IOC_ENABLE, 0);
}

static void close_timer(struct events *events, int cpu, enum timer timer)
{
	for (int speed = 0; speed < TIMER_SPEEDS; speed++)
		close_event(&events->cpus[cpu].timers[timer][speed]);
}

static bool is_open(const struct events *events, int cpu)
{
	return events->cpus[cpu].records.fd >= 0;
}

static void close_cpu(struct events *events, int cpu)
{
	events->online -= is_open(events, cpu);
	events->cpus[cpu].time_enabled = 0;
	close_event(&events->cpus[cpu].records);
	for (int timer = 0; timer < TIMER_COUNT; timer++)
		close_timer(events, cpu, timer);
}

static int open_cpu(struct events *events, int cpu)
{
	size_t size = events->possible > MANY_CPUS ? 128 * KIB : 256 * KIB;

	TRY(open_with_ring(events, (struct perf_request){PERF_PROCESS_RECORDS, cpu},
	                   RING_PROCESS_EVENTS, size, &events->cpus[cpu].records));
	events->online++;
	for (int timer = 0; timer < TIMER_COUNT; timer++) {
		int status = open_timer(events, cpu, timer);
		if (status < 0) {
			close_cpu(events, cpu);
			return status;
		}
	}
	return 0;
}

static int explain(int status, struct error *error)
{
	int64_t paranoia = 0;

	if (status == -ENOBUFS)
		return fail(error, status,
		            "cannot lock memory for the sample rings: raise `ulimit -l` or "
		            "kernel.perf_event_mlock_kb");
	if (status == -EMFILE)
		return fail(error, status, "cannot open a perf event (%s): raise `ulimit -n`",
		            strerror(-status));
	if (status == -EACCES || status == -EPERM) {
		kernel_setting("perf_event_paranoid", &paranoia);
		return fail(error, status,
		            "the kernel does not allow sampling (%s): run as root, or grant %s; in "
		            "a container, also allow perf_event_open",
		            strerror(-status), paranoia > 2 ? "CAP_SYS_ADMIN" : "CAP_PERFMON");
	}
	return fail(error, status,
	            "cannot open a perf event (%s): Ember needs Linux 5.10 or later, with perf "
	            "events allowed",
	            strerror(-status));
}

void events_destroy(struct events *events)
{
	if (!events)
		return;
	for (int cpu = 0; cpu < events->possible; cpu++)
		close_cpu(events, cpu);
	close_scoped(&events->online_fd);
	free(events);
}
DEFINE_CLEANUP(struct events *, events_destroy)

int events_create(struct rings *rings, int program_fd, struct events **ret, struct error *error)
{
	int possible = cpus_possible();
	AUTO_FREE bool *online = allocate(possible, sizeof(*online));
	AUTO(events_destroy)
	struct events *events = allocate(1, sizeof(*events) + possible * sizeof(struct cpu));

	*events = (struct events){.rings = rings, .program_fd = program_fd, .possible = possible};
	for (int cpu = 0; cpu < possible; cpu++) {
		events->cpus[cpu].records = closed;
		for (int timer = 0; timer < TIMER_COUNT; timer++)
			for (int speed = 0; speed < TIMER_SPEEDS; speed++)
				events->cpus[cpu].timers[timer][speed] = closed;
	}
	events->online_fd = cpus_open_online_list();
	cpus_online(events->online_fd, online, possible);
	for (int cpu = 0; cpu < possible; cpu++) {
		int status = online[cpu] ? open_cpu(events, cpu) : 0;
		if (status < 0 && status != -ENODEV)
			return explain(status, error);
	}
	*ret = TAKE(events);
	return 0;
}

int events_set_timer(struct events *events, enum timer timer, uint64_t period, struct error *error)
{
	if (events->periods[timer] == period)
		return 0;
	events->periods[timer] = period;
	events->turns[timer] = timer_turns_start(monotonic_now(), timer_random());
	for (int cpu = 0; cpu < events->possible; cpu++) {
		if (!is_open(events, cpu))
			continue;
		/* Retuning a running timer would make its next sample report the wrong period. */
		close_timer(events, cpu, timer);
		int status = open_timer(events, cpu, timer);
		if (status < 0)
			close_timer(events, cpu, timer);
		if (status < 0 && status != -ENODEV)
			return explain(status, error);
	}
	return 0;
}

void events_take_turns(struct events *events, int64_t now)
{
	for (int timer = 0; timer < TIMER_COUNT; timer++) {
		struct timer_turns *turns = &events->turns[timer];
		enum timer_speed ran = turns->running;
		if (!events->periods[timer] || !timer_turns_advance(turns, now, timer_random()))
			continue;
		for (int cpu = 0; cpu < events->possible; cpu++) {
			const struct event *pair = events->cpus[cpu].timers[timer];
			if (pair[ran].fd < 0)
				continue;
			command(&pair[ran], PERF_EVENT_IOC_DISABLE, 0);
			command(&pair[turns->running], PERF_EVENT_IOC_ENABLE, 0);
		}
	}
}

void events_set_trigger_program(struct events *events, int program_fd)
{
	events->trigger_fd = program_fd;
}

/* A CPU that went offline and came back between two checks leaves its events stopped for good. */
static bool has_stopped(struct cpu *cpu)
{
	struct {
		uint64_t value, time_enabled;
	} counts;

	if (read(cpu->records.fd, &counts, sizeof(counts)) != sizeof(counts) ||
	    counts.time_enabled == cpu->time_enabled)
		return true;
	cpu->time_enabled = counts.time_enabled;
	return false;
}

bool events_follow_hotplug(struct events *events, int64_t now)
{
	AUTO_FREE bool *online = allocate(events->possible, sizeof(*online));
	bool reopen_stopped = now >= events->next_reopen;
	bool opened = false;

	if (reopen_stopped)
		events->next_reopen = now + REOPEN_INTERVAL;
	cpus_online(events->online_fd, online, events->possible);
	for (int cpu = 0; cpu < events->possible; cpu++) {
		if (is_open(events, cpu) &&
		    (!online[cpu] || (reopen_stopped && has_stopped(&events->cpus[cpu]))))
			close_cpu(events, cpu);
		if (online[cpu] && !is_open(events, cpu) && open_cpu(events, cpu) == 0) {
			log_info("CPU %d is online and is now sampled", cpu);
			opened = true;
		}
	}
	return opened;
}

int events_cpu_count(const struct events *events)
{
	return events->online;
}
