#include "sample/perf_open.h"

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

static int open_resume_kprobe(void)
{
	/* GCC renames the function when it drops one of its arguments. */
	static const char *const names[] = {"finish_task_switch.isra.0", "finish_task_switch"};
	AUTO_BUFFER struct buffer text = {0};
	const char *type = read_text_file(&text, "/sys/bus/event_source/devices/kprobe/type");
	int fd = -ENOTSUP;

	for (size_t i = 0; type && fd < 0 && i < ARRAY_LENGTH(names); i++)
		fd = open_on_cpu(&(struct perf_event_attr){.type = strtoul(type, NULL, 10),
		                                           .kprobe_func = (uintptr_t)names[i],
		                                           .disabled = true},
		                 0);
	return fd;
}

static int open_checked(const struct perf_request *request)
{
	bool is_timer = request->kind == PERF_BPF_TIMER || request->kind == PERF_SAMPLING_TIMER;

	if (request->kind >= PERF_KIND_COUNT || request->cpu > INT32_MAX ||
	    request->wakeup_bytes > UINT32_MAX || (is_timer && request->period < SHORTEST_PERIOD))
		return -EINVAL;
	if (request->kind == PERF_RESUME_KPROBE)
		return open_resume_kprobe();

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
