/* New threads and processes by stack, and the programs that were executed. */
#include <string.h>

#include "sample/bpf/ledger_types.h"
#include "sample/embedded.h"
#include "sample/triggers/ledger.h"
#include "sample/triggers/trigger.h"

EMBED_BPF(spawn);

static void name_spawned(const void *subject, char name[LEAF_NAME_SIZE])
{
	snprintf(name, LEAF_NAME_SIZE, "%.*s", LEDGER_SUBJECT_LIMIT - 1, (const char *)subject);
}

static void flush(struct trigger *trigger, int stream, const struct trigger_outlet *outlet)
{
	ledger_flush(trigger, stream, outlet, name_spawned);
}

static bool amend(struct raw_sample *sample)
{
	snprintf(sample->leaf, sizeof(sample->leaf), "%s",
	         sample->detail[0] ? SPAWNED_THREAD : SPAWNED_PROCESS);
	return true;
}

const struct trigger_kind spawn_trigger = {
	spawn_bpf,      spawn_bpf_end,       "Linux 6.1 or later", .period = 1,
	.flush = flush, .stop = ledger_stop, .amend = amend,
};
