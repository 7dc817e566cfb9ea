/*
 * Rows that count only if their ticket is still good when the stream ends, as an allocation does
 * if it has not been freed. They outlast the collector's dictionary, so they get one of their own.
 */
#pragma once

#include "profile/profile.h"
#include "sample/sampler.h"

struct held_row {
	uint64_t ticket;
	struct row row;
};

struct held_rows {
	struct held_row *items;
	size_t count, capacity;
};

/* A zeroed one is empty and ready. The trigger's limit on tickets is its ceiling. */
struct holding {
	struct held_rows fresh; /* In the ids of the collector's dictionary. */
	struct held_rows settled; /* In those of `dictionary`. */
	struct profile *dictionary;
	size_t prune_at;
	bool is_released;
};

void holding_deinit(struct holding *holding);
void holding_add(struct holding *holding, uint64_t ticket, struct row row);
/* Call before `from`, the collector's dictionary, is emptied. */
void holding_settle(struct holding *holding, const struct profile *from,
                    const struct sampler *sampler, int stream);
/* Gives the rows that are still good, in the ids of `to`. Any that come later are dropped. */
struct held_rows holding_release(struct holding *holding, struct profile *to,
                                 const struct sampler *sampler, int stream);
