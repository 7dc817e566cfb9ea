#include "sample/triggers/hook_budget.h"

#include <bpf/bpf.h>

#include "base/clock.h"

/* Sweeps may take this part of one CPU, for every so many of the host's; more while a user waits.
 */
#define SWEEP_SHARE_DIVISOR 1000
#define ASKED_SHARE_DIVISOR 20
#define CPUS_PER_SHARE 8

static uint64_t sum_calls(const struct trigger *trigger, const char *name)
{
	const struct bpf_map *map = bpf_object__find_map_by_name(trigger->object, name);
	size_t words = howmany(bpf_map__value_size(map), sizeof(uint64_t));
	size_t cpus = MAX(libbpf_num_possible_cpus(), 1);
	AUTO_FREE uint64_t *values = allocate(cpus * words, sizeof(uint64_t));
	uint64_t calls = 0;

	bpf_map_lookup_elem(bpf_map__fd(map), &(uint32_t){0}, values);
	for (size_t cpu = 0; cpu < cpus; cpu++)
		calls += values[cpu * words];
	return calls;
}

bool hook_budget_update(struct hook_budget *budget, const struct trigger *trigger, const char *map)
{
	uint64_t calls = sum_calls(trigger, map);
	int64_t now = monotonic_now();
	double earned = budget->calls_per_second * (double)(now - budget->updated_at) / SECOND;

	if (budget->updated_at)
		budget->spent = MAX(
			budget->spent + (double)(calls - budget->calls) / trigger->cpus - earned,
			0);
	budget->calls = calls;
	budget->updated_at = now;
	return budget->spent <= budget->burst;
}

int64_t sweep_pause(const struct trigger *trigger, int64_t spent, bool is_asked)
{
	return spent * (is_asked ? ASKED_SHARE_DIVISOR : SWEEP_SHARE_DIVISOR) /
	       howmany(trigger->cpus, CPUS_PER_SHARE);
}
