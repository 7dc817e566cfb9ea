/* Page faults, through the software events that stand beside the counters of getrusage(). */
#include <linux/perf_event.h>
#include <string.h>
#include <sys/syscall.h>

#include "host/cpus.h"
#include "sample/embedded.h"
#include "sample/event_triggers.h"

static int watch_cpu(struct trigger *trigger, int cpu, uint64_t event, const char *program)
{
	struct perf_event_attr attributes = {.type = PERF_TYPE_SOFTWARE,
	                                     .size = sizeof(attributes),
	                                     .config = event,
	                                     .sample_period = 1,
	                                     .disabled = true};
	AUTO_CLOSE int fd =
		syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	if (fd < 0)
		return errno == ENODEV ? 0 : -errno; /* It is offline. */
	TRY(trigger_keep_link(
		trigger, bpf_program__attach_perf_event(trigger_program(trigger, program), fd)));
	take_fd(&fd);
	return 0;
}

static int start(struct trigger *trigger, int stream, const struct stream_request *request,
                 struct error *error)
{
	if (trigger->streams != 1U << stream)
		return 0;
	for (int cpu = 0, count = cpus_possible(); cpu < count; cpu++) {
		int status = watch_cpu(trigger, cpu, PERF_COUNT_SW_PAGE_FAULTS_MIN, "ember_minor")
		                     ?: watch_cpu(trigger, cpu, PERF_COUNT_SW_PAGE_FAULTS_MAJ,
		                                  "ember_major");
		if (status < 0)
			return fail(
				error, status,
				"CPU %d's fault events did not open (%s): grant CAP_PERFMON, and "
				"raise `ulimit -n`",
				cpu, strerror(-status));
	}
	return 0;
}

static bool amend(struct raw_sample *sample)
{
	if (sample->detail[0])
		strcpy(sample->leaf, "[major fault]");
	return true;
}

const struct trigger_kind faults_trigger = {
	faults_bpf,  faults_bpf_end, "Linux 6.1 or later",
	.period = 1, .start = start, .amend = amend,
};
