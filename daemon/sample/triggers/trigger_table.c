#include "sample/triggers/event_triggers.h"
#include "sample/triggers/triggers.h"
#include "sample/triggers/waiting/waiting.h"

/* Types that name the same kind share one loaded object. */
static const struct trigger_kind *const kinds[TRIGGER_TYPE_COUNT] = {
	[TRIGGER_CPU] = NULL,
	[TRIGGER_SYSCALL] = &syscall_trigger,
	[TRIGGER_ALLOC] = &alloc_trigger,
	[TRIGGER_INUSE] = &inuse_trigger,
	[TRIGGER_FAULTS] = &faults_trigger,
	[TRIGGER_SPAWN] = &spawn_trigger,
	[TRIGGER_OFFCPU] = &waiting_trigger,
	[TRIGGER_WALL] = &waiting_trigger,
	[TRIGGER_LOCK] = &waiting_trigger,
};

const struct trigger_kind *trigger_kind_of(enum trigger_type type)
{
	return type < TRIGGER_TYPE_COUNT ? kinds[type] : NULL;
}
