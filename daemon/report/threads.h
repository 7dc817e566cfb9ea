/* Where each thread's time goes, and where each thread is now, as JSON. */
#pragma once

#include <jansson.h>

#include "profile/profile.h"

struct threads_request {
	int64_t duration;
	bool stacks;
};

/* What emberctl threads and its route both accept, besides a selection. */
extern const struct option_group threads_options;

int threads_check_range(const struct threads_request *request, struct error *error);

/* Each returns a new object, from a wall profile. threads_stacks() needs one row per thread. */
json_t *threads_states(const struct profile *profile);
json_t *threads_stacks(const struct profile *profile);
