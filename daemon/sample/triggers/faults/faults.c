/* Page faults, through the perf software events that fire where getrusage()'s counters rise. */
#include <string.h>

#include "host/cpus.h"
#include "sample/embedded.h"
#include "sample/triggers/trigger.h"

EMBED_BPF(faults);

static int start(struct trigger *trigger, int stream, const struct stream_request *request,
                 struct error *error)
{
	if (trigger->streams != 1U << stream)
		return 0;
	for (int cpu = 0, count = cpus_possible(); cpu < count; cpu++) {
		struct perf_request minor = {PERF_MINOR_FAULTS, cpu};
		struct perf_request major = {PERF_MAJOR_FAULTS, cpu};
		int status = trigger_attach_event(trigger, minor, "ember_minor")
		                     ?: trigger_attach_event(trigger, major, "ember_major");
		if (status < 0 && status != -ENODEV) /* An offline CPU gives ENODEV. */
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
