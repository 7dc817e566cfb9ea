/* Page faults, through the software events that stand beside the counters of getrusage(). */
#include <string.h>

#include "host/cpus.h"
#include "sample/embedded.h"
#include "sample/perf_open.h"
#include "sample/triggers/trigger.h"

EMBED_BPF(faults);

static int watch_cpu(struct trigger *trigger, int cpu, enum perf_kind kind, const char *program)
{
	AUTO_CLOSE int fd = perf_open(&(struct perf_request){kind, cpu});

	if (fd < 0)
		return fd == -ENODEV ? 0 : fd; /* It is offline. */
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
		int status = watch_cpu(trigger, cpu, PERF_MINOR_FAULTS, "ember_minor")
		                     ?: watch_cpu(trigger, cpu, PERF_MAJOR_FAULTS, "ember_major");
		if (status < 0)
			return fail(error, status,
			            "CPU %d's fault events did not open (%s): raise `ulimit -n`",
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
