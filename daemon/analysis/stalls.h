/* Single long waits and long runs, from the recorder's reports of them. */
#pragma once

#include <jansson.h>

#include "profile/waits.h"

struct stalls_request {
	int64_t shortest;
	uint32_t unwanted_states;
	int64_t limit;
};

/* What emberctl stalls and its route both accept, besides a range and a selection. */
extern const struct option_group stalls_options;

struct stall {
	struct span time;
	uint32_t stack, labels;
	uint32_t tid;
	enum thread_state state; /* STATE_USER for a long run. */
	bool has_ended;
	const struct row *row;
};

struct stall_list {
	struct stall *items;
	size_t count, capacity;
};

/* The longest first. The caller frees the items. */
struct stall_list stalls_find(const struct profile *reports, const struct stalls_request *request);
json_t *stalls_json(struct profile *reports, const struct stalls_request *request);
