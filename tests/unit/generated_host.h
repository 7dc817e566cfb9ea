/* A made-up host whose samples follow from a seed and the time, for history's tests and benchmark.
 */
#pragma once

#include "profile/profile.h"

struct host_shape {
	uint32_t cpus, frequency;
	uint32_t processes, threads_each;
	uint32_t stacks; /* Sampled in a Zipf distribution; each belongs to one process. */
};

struct generated_host {
	struct host_shape shape;
	struct profile *profile; /* As the feed keeps it: one dictionary, and the newest rows. */
	uint32_t *stack_by_quantile;
	uint32_t *label_sets;
};

#define FIRST_PID 1000

uint64_t next_random(uint64_t *state);

struct generated_host generated_host(struct host_shape shape);
void generated_host_deinit(struct generated_host *host);
#define AUTO_HOST __attribute__((cleanup(generated_host_deinit)))

/* The samples of `span`, every CPU busy. They are the same however time is cut into spans. */
const struct profile *host_samples(struct generated_host *host, struct span span);
