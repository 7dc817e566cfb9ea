/*
 * The rows of sampled allocations, which count only if they have not been freed when the stream
 * ends. They outlast the collector's dictionary, so they get one of their own.
 */
#pragma once

#include "profile/profile.h"
#include "sample/sampler.h"

struct allocation_row {
	uint64_t id;
	struct row row;
};

struct allocation_rows {
	struct allocation_row *items;
	size_t count, capacity;
};

/* A zeroed one is empty and ready. The trigger's limit on allocations bounds its size. */
struct live_allocations {
	struct allocation_rows fresh; /* In the ids of the collector's dictionary. */
	struct allocation_rows settled; /* In the ids of `dictionary`. */
	struct profile *dictionary;
	size_t prune_at;
	bool is_released;
};

void live_allocations_deinit(struct live_allocations *live);
void live_allocations_add(struct live_allocations *live, uint64_t id, struct row row);
/* Call before `from`, the collector's dictionary, is emptied. */
void live_allocations_settle(struct live_allocations *live, const struct profile *from,
                             const struct sampler *sampler, int stream);
/* Gives the rows that are still live, in the ids of `to`. Any that come later are dropped. */
struct allocation_rows live_allocations_release(struct live_allocations *live, struct profile *to,
                                                const struct sampler *sampler, int stream);
