#include "sample/triggers/hook_budget.h"

#include <bpf/bpf.h>

#include "base/clock.h"
#include "base/file.h"

/*
 * Each of the recorder's two sweeps may take 1/DIVISOR of a CPU for every CPUS_PER_SHARE CPUs; more
 * while a query waits.
 */
#define SWEEP_SHARE_DIVISOR 4000
#define ASKED_SHARE_DIVISOR 20
#define CPUS_PER_SHARE 8

static uint64_t sum_calls(const struct trigger *trigger)
{
	const struct bpf_map *map = bpf_object__find_map_by_name(trigger->object, "cpu_states");
	size_t words = howmany(bpf_map__value_size(map), sizeof(uint64_t));
	size_t cpus = MAX(libbpf_num_possible_cpus(), 1);
	AUTO_FREE uint64_t *values = allocate(cpus * words, sizeof(uint64_t));
	uint64_t calls = 0;

	bpf_map_lookup_elem(bpf_map__fd(map), &(uint32_t){0}, values);
	for (size_t cpu = 0; cpu < cpus; cpu++)
		calls += values[cpu * words];
	return calls;
}

void hook_budget_update(struct hook_budget *budget, const struct trigger *trigger)
{
	uint64_t calls = sum_calls(trigger);
	int64_t now = monotonic_now();
	double earned = budget->calls_per_second * (double)(now - budget->updated_at) / SECOND;

	if (budget->updated_at)
		budget->spent = MAX(
			budget->spent + (double)(calls - budget->calls) / trigger->cpus - earned,
			0);
	budget->calls = calls;
	budget->updated_at = now;
	trigger->control->calls_left[budget->stream] =
		(int64_t)(trigger->cpus * MAX(budget->burst - budget->spent, budget->burst / 4));
}

uint64_t read_host_figure(const char *path, const char *key)
{
	AUTO_BUFFER struct buffer text = {0};
	const char *line = strstr(read_text_file(&text, "%s", path) ?: "", key);

	return line ? strtoull(line + strlen(key), NULL, 10) : 0;
}

int64_t sweep_pause(const struct trigger *trigger, int64_t spent, bool is_asked)
{
	return spent * (is_asked ? ASKED_SHARE_DIVISOR : SWEEP_SHARE_DIVISOR) /
	       howmany(trigger->cpus, CPUS_PER_SHARE);
}
