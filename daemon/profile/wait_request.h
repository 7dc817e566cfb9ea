/* Which waits a capture of offcpu, wall or lock counts. */
#pragma once

#include "ember/trigger_options.h"
#include "profile/type.h"

struct wait_request {
	int64_t min_block, max_block; /* 0 for no limit. */
	uint32_t unwanted_states; /* Bits, by enum thread_state. */
	bool wakers;
	bool snapshot; /* No option sets this. */
};

extern const struct option_group wait_options;

int wait_request_check(const struct wait_request *request, enum profile_type type,
                       struct error *error);
void wait_request_apply(const struct wait_request *request, struct trigger_options *options);
