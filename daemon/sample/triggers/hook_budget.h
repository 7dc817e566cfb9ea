/* What keeps an always-on hook, and an always-on sweep, to its share of CPU time. */
#pragma once

#include "sample/triggers/trigger.h"

/* A token bucket of calls. Set the first two, for each CPU, and leave the rest zero. */
struct hook_budget {
	double calls_per_second, burst;
	double spent;
	uint64_t calls;
	int64_t updated_at;
};

/*
 * Charges the calls since the last time, which the first word of the named per-CPU map counts.
 * False while the hook has to be detached.
 */
bool hook_budget_update(struct hook_budget *budget, const struct trigger *trigger, const char *map);

/* A sweep that has cost this thread `spent` of CPU time is not to be repeated sooner than this. */
int64_t sweep_pause(const struct trigger *trigger, int64_t spent, bool is_asked);
