#include "sample/triggers/triggers.h"

#define DECLARE(type, name, ...) extern const struct trigger_kind name##_trigger;
#define ENTRY(type, name, ...) [PROFILE_##type] = &name##_trigger,

TRIGGERED_PROFILE_TYPES(DECLARE, DECLARE) /* NOLINT(readability-redundant-declaration) */

static const struct trigger_kind *const kinds[PROFILE_TYPE_COUNT] = {
	TRIGGERED_PROFILE_TYPES(ENTRY, ENTRY)};

const struct trigger_kind *trigger_kind_of(enum profile_type type)
{
	return type < PROFILE_TYPE_COUNT ? kinds[type] : NULL;
}

size_t trigger_kind_count(void)
{
	size_t count = 0;

	for (int type = 0; type < PROFILE_TYPE_COUNT; type++) {
		int first = 0;
		while (kinds[first] != kinds[type])
			first++;
		count += kinds[type] && kinds[type]->object && first == type;
	}
	return count;
}
