/*
 * What was unusual in a range, against a baseline: another range, by default the one before it.
 * Each kind of finding compares the two, and the largest findings are kept. docs/explain.md gives
 * the method.
 */
#pragma once

#include <jansson.h>

#include "profile/range.h"

#define MOST_FINDINGS 5
/* The baseline is cut into this many steps, to measure each program's normal variation. */
#define BASELINE_STEPS 10

enum side {
	BEFORE,
	AFTER,
	SIDES
};

/* The profiles that explain() compares. None of the pointers is NULL. */
struct evidence {
	struct span ranges[SIDES];
	const struct selector *selector;
	struct profile *cpu[SIDES], *waits[SIDES], *growth[SIDES]; /* Summed. */
	struct profile *stalls[SIDES]; /* As stalls_find takes them. */
	struct profile *resident[SIDES]; /* With times. */
	struct profile *events; /* As events_find takes them, up to the end of both ranges. */
	struct profile *cpu_steps, *wait_steps; /* Of the baseline, without stacks. */
	int64_t step;
};

struct explain_request {
	char *baseline;
};

/* What emberctl explain and its route both accept, besides a range and a selection. */
extern const struct option_group explain_options;

/* Whether to search for unusual ranges, which explain does if given no start and no baseline. */
static inline bool explain_searches(const struct range_request *range,
                                    const struct explain_request *request)
{
	return !range->from && !range->word && !range->align && !request->baseline;
}

/* "2026-12-25T03:12:00Z+90s", which means the same in every zone. */
struct short_text format_range_word(struct span range);

void evidence_deinit(struct evidence *evidence);
#define AUTO_EVIDENCE __attribute__((cleanup(evidence_deinit)))

/* A new object. */
json_t *explain(struct evidence *evidence);
