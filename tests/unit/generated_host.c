#include "generated_host.h"

#include <string.h>

#include "base/clock.h"

#define QUANTILES_PER_STACK 32
#define MIN_DEPTH 12
#define MAX_DEPTH 48
#define MAX_NEW_FRAMES 8
#define CALL_SITES 3

uint64_t next_random(uint64_t *state)
{
	uint64_t value = *state += UINT64_C(0x9e3779b97f4a7c15);

	value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
	return value ^ value >> 31;
}

/* There is one function for every five stacks, and each calls from a few places. */
static uint32_t random_frame(struct generated_host *host, uint64_t *random)
{
	uint32_t function = next_random(random) % (host->shape.stacks / 5 + 1);
	AUTO_FREE char *name = format_text("service::part_%u::handle_%x", function % 97, function);
	AUTO_FREE char *path = format_text("/usr/lib/libpart%u.so", function % 97);
	struct frame frame = {.address = 0x1000 + function * 512 +
	                                 next_random(random) % CALL_SITES * 40};

	frame.name = profile_add_string(host->profile, name);
	frame.module = profile_add_module(host->profile, path, "0123456789abcdef");
	return profile_add_frame(host->profile, &frame);
}

/* Each stack branches off an earlier one of its process, near the leaf. */
static void add_stacks(struct generated_host *host)
{
	struct profile *profile = host->profile;
	uint32_t processes = host->shape.processes;
	uint64_t random = 1;

	while (profile->stacks.count <= host->shape.stacks) {
		uint32_t frames[MAX_DEPTH + MAX_NEW_FRAMES];
		uint32_t id = profile->stacks.count;
		size_t depth = 0;
		size_t added = MIN_DEPTH + next_random(&random) % (MAX_DEPTH - MIN_DEPTH);
		if (id > processes) {
			uint32_t back = 1 + next_random(&random) % ((id - 1) / processes);
			struct stack model = profile_stack(profile, id - back * processes);
			depth = model.depth - 1 - next_random(&random) % MAX_NEW_FRAMES;
			depth = MIN(MAX(depth, MIN_DEPTH), MAX_DEPTH);
			memcpy(frames, model.frames, depth * sizeof(*frames));
			added = 1 + next_random(&random) % MAX_NEW_FRAMES;
		}
		while (added-- > 0)
			frames[depth++] = random_frame(host, &random);
		profile_add_stack(profile, frames, depth);
	}
}

static void add_label_sets(struct generated_host *host)
{
	struct host_shape shape = host->shape;
	uint32_t *next = host->label_sets =
		allocate(shape.processes * shape.threads_each * shape.cpus, sizeof(uint32_t));

	for (uint32_t process = 0; process < shape.processes; process++) {
		AUTO_FREE char *name = format_text("app%u", process);
		AUTO_FREE char *unit = format_text("app%u.service", process);
		struct labels labels = {.value[LABEL_PID] = FIRST_PID + process * 100};
		labels.value[LABEL_COMM] = profile_add_string(host->profile, name);
		labels.value[LABEL_THREAD] = profile_add_string(host->profile, "worker");
		labels.value[LABEL_UNIT] = profile_add_string(host->profile, unit);
		for (uint32_t i = 0; i < shape.threads_each * shape.cpus; i++) {
			labels.value[LABEL_TID] = labels.value[LABEL_PID] + i / shape.cpus;
			labels.value[LABEL_CPU] = 1 + i % shape.cpus;
			*next++ = profile_add_labels(host->profile, &labels);
		}
	}
}

static void add_quantiles(struct generated_host *host)
{
	size_t count = (size_t)host->shape.stacks * QUANTILES_PER_STACK;
	double total = 0;
	double below = 1;
	uint32_t rank = 1;

	for (uint32_t i = 1; i <= host->shape.stacks; i++)
		total += 1.0 / i;
	host->stack_by_quantile = allocate(count, sizeof(uint32_t));
	for (size_t i = 0; i < count; i++) {
		while (rank < host->shape.stacks && below < (i + 0.5) / count * total)
			below += 1.0 / ++rank;
		host->stack_by_quantile[i] = rank;
	}
}

struct generated_host generated_host(struct host_shape shape)
{
	struct generated_host host = {.shape = shape, .profile = profile_create(PROFILE_CPU)};

	add_stacks(&host);
	add_label_sets(&host);
	add_quantiles(&host);
	return host;
}

void generated_host_deinit(struct generated_host *host)
{
	profile_destroy(host->profile);
	free(host->stack_by_quantile);
	free(host->label_sets);
}

const struct profile *host_samples(struct generated_host *host, struct span span)
{
	struct host_shape shape = host->shape;
	struct profile *profile = host->profile;
	int64_t period = SECOND / shape.frequency;

	profile->info.period = period;
	profile->rows.count = profile->covered.count = 0;
	profile_cover(profile, span);
	for (int64_t tick = span.start / period; tick * period < span.end; tick++) {
		for (uint32_t cpu = 0; cpu < shape.cpus; cpu++) {
			int64_t time = tick * period + period / shape.cpus * cpu;
			if (time < span.start || time >= span.end)
				continue;
			uint64_t random = time;
			uint32_t stack =
				host->stack_by_quantile[next_random(&random) %
			                                (shape.stacks * QUANTILES_PER_STACK)];
			uint32_t thread = stack % shape.processes * shape.threads_each +
			                  next_random(&random) % shape.threads_each;
			uint32_t labels = host->label_sets[thread * shape.cpus + cpu];
			profile_add_row(profile, (struct row){time, stack, labels, 1, period});
		}
	}
	return profile;
}
