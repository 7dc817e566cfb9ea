/* What a capture with --event asks for. */
#pragma once

#include "ember/profile_types.h"
#include "model/probe_search.h"

#define DEFAULT_MAX_OVERHEAD 10

struct weight_choice {
	uint32_t weight; /* enum event_weight */
	char name[44]; /* As it was given; empty if it was not. */
};

struct probe_parameters {
	struct event_spec event, until;
	struct weight_choice weight;
	uint32_t max_overhead; /* In percent; 0 for the default. */
	uint8_t only_lists; /* Only return the matches of `event`, as notes. No option sets this. */
};
_Static_assert(sizeof(struct probe_parameters) <= sizeof(((struct trigger_parameters *)0)->bytes),
               "it must fit");

#define PROBE_PARAMETERS(parameters) ((struct probe_parameters *)(parameters).bytes)

static inline enum event_weight probe_weight(const struct probe_parameters *probe)
{
	return probe->until.source ? BY_LATENCY : probe->weight.weight;
}

/* Fails if they make no sense together. */
int probe_parameters_check(const struct probe_parameters *probe, struct error *error);
