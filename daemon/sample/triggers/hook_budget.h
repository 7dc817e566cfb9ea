/* What keeps an always-on hook, and an always-on sweep, to its share of CPU time. */
#pragma once

#include "sample/triggers/trigger.h"

/* During an incident, such as stalls or memory growth, a hook may spend this many bursts. */
#define INCIDENT_BURSTS 20

/* A token bucket of hook calls. Set the first three fields, and leave the rest zero. */
struct hook_budget {
	int stream;
	double calls_per_second, burst; /* On each CPU. */
	double spent;
	uint64_t calls;
	int64_t updated_at;
};

/*
 * Charges the calls since the last time, which the first word of the per-CPU map `cpu_states`
 * counts, and tells the hook when to ask for the next review.
 */
void hook_budget_update(struct hook_budget *budget, const struct trigger *trigger);

static inline bool hook_budget_allows(const struct hook_budget *budget, bool is_incident)
{
	return budget->spent <= (is_incident ? INCIDENT_BURSTS : 1) * budget->burst;
}

/* The number after `key`, which begins a line of a file in /proc; 0 if there is none. */
uint64_t read_host_figure(const char *path, const char *key);

/* A sweep that has cost this thread `spent` of CPU time is not to be repeated sooner than this. */
int64_t sweep_pause(const struct trigger *trigger, int64_t spent, bool is_asked);
