/* Time in system calls: exact counts for each call, and stacks sampled by time. */
#include <string.h>

#include "sample/embedded.h"
#include "sample/triggers/counters.h"
#include "sample/triggers/syscall/call_names.h"
#include "sample/triggers/trigger.h"

EMBED_BPF(syscall);

static void name_call(const void *event, char name[LEAF_NAME_SIZE])
{
	uint64_t call;

	memcpy(&call, event, sizeof(call));
	call_name(call, name);
}

/* The sample is taken as the call returns, when the kernel's stack says nothing of it. */
static bool amend(struct raw_sample *sample)
{
	name_call(&sample->detail[0], sample->leaf);
	sample->count = (double)sample->weight / sample->detail[1];
	sample->kernel_depth = 0;
	return true;
}

const struct trigger_kind syscall_trigger = {
	syscall_bpf,    syscall_bpf_end,         "Linux 6.1 or later, with CONFIG_FTRACE_SYSCALLS",
	.period = 1,    .flush = counters_flush, .stop = counters_stop,
	.amend = amend, .name_event = name_call,
};
