#include "sample/perf_open.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <pthread.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/packet.h"
#include "ember/limits.h"
#include "sample/record.h"

/* Less a nanosecond, since periods are rounded to be even. */
#define SHORTEST_PERIOD (SECOND / EMBER_MAX_FREQUENCY - 1)
#define SHORTEST_HARDWARE_PERIOD 1000

static pthread_mutex_t supervisor_lock = PTHREAD_MUTEX_INITIALIZER;
static int supervisor = -1;

static const struct perf_event_attr software_events[] = {
	[PERF_PROCESS_RECORDS] = {.config = PERF_COUNT_SW_DUMMY,
                                  .sample_type = PERF_EVENT_FIELDS,
                                  .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED,
                                  .mmap = true,
                                  .mmap2 = true,
                                  .comm = true,
                                  .comm_exec = true,
                                  .task = true,
                                  .ksymbol = true},
	[PERF_BPF_TIMER] = {.config = PERF_COUNT_SW_CPU_CLOCK},
	[PERF_SAMPLING_TIMER] = {.config = PERF_COUNT_SW_CPU_CLOCK,
                                 .sample_type = PERF_SAMPLE_FIELDS,
                                 .sample_regs_user = PERF_USER_REGISTERS,
                                 .sample_stack_user = PERF_STACK_COPY},
	[PERF_MINOR_FAULTS] = {.config = PERF_COUNT_SW_PAGE_FAULTS_MIN, .sample_period = 1},
	[PERF_MAJOR_FAULTS] = {.config = PERF_COUNT_SW_PAGE_FAULTS_MAJ, .sample_period = 1},
};

static int open_on_cpu(struct perf_event_attr *attributes, int cpu)
{
	attributes->size = sizeof(*attributes);
	int fd = syscall(SYS_perf_event_open, attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

static int open_kprobe(const char *function, bool is_return)
{
	AUTO_BUFFER struct buffer text = {0};
	const char *type = read_text_file(&text, "/sys/bus/event_source/devices/kprobe/type");

	if (!type)
		return -ENOTSUP;
	return open_on_cpu(&(struct perf_event_attr){.type = strtoul(type, NULL, 10),
	                                             .config = is_return,
	                                             .kprobe_func = (uintptr_t)function,
	                                             .disabled = true},
	                   0);
}

/* GCC renames the function when it drops one of its arguments. */
static int open_resume_kprobe(void)
{
	int fd = open_kprobe("finish_task_switch.isra.0", false);

	return fd < 0 ? open_kprobe("finish_task_switch", false) : fd;
}

/* Where tracefs is not mounted, as in a container, use a detached mount. */
static int open_tracefs(void)
{
	AUTO_CLOSE int mounted = open("/sys/kernel/tracing", O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (mounted >= 0 && faccessat(mounted, "events", F_OK, 0) == 0)
		return take_fd(&mounted);
	AUTO_CLOSE int context = syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
	if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
		return -errno;
	int fd = syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
	return fd < 0 ? -errno : fd;
}

uint64_t perf_shortest_period(enum perf_kind kind, uint64_t config)
{
	if (kind == PERF_HARDWARE || kind == PERF_RAW)
		return SHORTEST_HARDWARE_PERIOD;
	if (kind != PERF_SOFTWARE)
		return 0;
	return config == PERF_COUNT_SW_CPU_CLOCK || config == PERF_COUNT_SW_TASK_CLOCK ? MILLISECOND
	                                                                               : 1;
}

static int open_for_event(const struct perf_request *request)
{
	static const uint32_t types[PERF_KIND_COUNT] = {[PERF_SOFTWARE] = PERF_TYPE_SOFTWARE,
	                                                [PERF_HARDWARE] = PERF_TYPE_HARDWARE,
	                                                [PERF_RAW] = PERF_TYPE_RAW,
	                                                [PERF_TRACEPOINT] = PERF_TYPE_TRACEPOINT};

	if (request->kind == PERF_TRACEFS)
		return open_tracefs();
	if (request->function[sizeof(request->function) - 1] ||
	    request->period < perf_shortest_period(request->kind, request->config))
		return -EINVAL;
	if (request->kind == PERF_KPROBE || request->kind == PERF_KRETPROBE)
		return open_kprobe(request->function, request->kind == PERF_KRETPROBE);
	return open_on_cpu(&(struct perf_event_attr){.type = types[request->kind],
	                                             .config = request->config,
	                                             .sample_period = request->period,
	                                             .disabled = true},
	                   request->cpu);
}

static int open_checked(const struct perf_request *request)
{
	bool is_timer = request->kind == PERF_BPF_TIMER || request->kind == PERF_SAMPLING_TIMER;

	if (request->kind >= PERF_KIND_COUNT || request->cpu > INT32_MAX ||
	    request->wakeup_bytes > UINT32_MAX || (is_timer && request->period < SHORTEST_PERIOD))
		return -EINVAL;
	if (request->kind == PERF_RESUME_KPROBE)
		return open_resume_kprobe();
	if (request->kind >= PERF_SOFTWARE)
		return open_for_event(request);

	struct perf_event_attr attributes = software_events[request->kind];
	attributes.type = PERF_TYPE_SOFTWARE;
	attributes.disabled = request->kind != PERF_PROCESS_RECORDS;
	attributes.sample_id_all = true;
	attributes.use_clockid = true;
	attributes.clockid = CLOCK_MONOTONIC;
	attributes.watermark = request->wakeup_bytes != 0;
	attributes.wakeup_watermark = request->wakeup_bytes;
	if (is_timer)
		attributes.sample_period = request->period;
	return open_on_cpu(&attributes, request->cpu);
}

int perf_open_serve(int socket)
{
	struct perf_request request;
	AUTO_CLOSE int unwanted = -1;
	int status = packet_receive(socket, &request, sizeof(request), &unwanted);

	if (status == -EPIPE)
		return status;
	AUTO_CLOSE int event = status < 0 ? status : open_checked(&request);
	return packet_send(socket, &(int){MIN(event, 0)}, sizeof(int), event);
}

void perf_open_through(int supervisor_fd)
{
	supervisor = supervisor_fd;
}

int perf_open(const struct perf_request *request)
{
	int answer = 0, event = -1;

	if (supervisor < 0)
		return open_checked(request);
	pthread_mutex_lock(&supervisor_lock);
	int status = packet_send(supervisor, request, sizeof(*request), -1)
	                     ?: packet_receive(supervisor, &answer, sizeof(answer), &event);
	pthread_mutex_unlock(&supervisor_lock);
	/* The kernel drops a descriptor that this process has no room for. */
	return status == -EBADMSG ? -EMFILE : status ?: answer ?: event;
}
