#include "sample/triggers.h"

/* Types that name the same kind share one loaded object. */
static const struct trigger_kind *const kinds[TRIGGER_TYPE_COUNT] = {
	[TRIGGER_CPU] = NULL,
};

const struct trigger_kind *trigger_kind_of(enum trigger_type type)
{
	return type < TRIGGER_TYPE_COUNT ? kinds[type] : NULL;
}
