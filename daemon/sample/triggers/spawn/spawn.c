/* New threads and processes by stack, and the programs that were executed. */
#include <string.h>

#include "sample/bpf/counter_types.h"
#include "sample/embedded.h"
#include "sample/triggers/counters.h"
#include "sample/triggers/trigger.h"

EMBED_BPF(spawn);

static void name_spawned(const void *event, char name[LEAF_NAME_SIZE])
{
	snprintf(name, LEAF_NAME_SIZE, "%.*s", COUNTED_EVENT_SIZE - 1, (const char *)event);
}

static bool amend(struct raw_sample *sample)
{
	snprintf(sample->leaf, sizeof(sample->leaf), "%s",
	         sample->detail[0] ? SPAWNED_THREAD : SPAWNED_PROCESS);
	return true;
}

const struct trigger_kind spawn_trigger = {
	spawn_bpf,
	spawn_bpf_end,
	"Linux 6.1 or later",
	.period = 1,
	.flush = counters_flush,
	.stop = counters_stop,
	.amend = amend,
	.name_event = name_spawned,
};
