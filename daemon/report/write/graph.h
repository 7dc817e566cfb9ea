/* Functions and the calls between them, counted as pprof counts: once for each sample. */
#pragma once

#include "report/view.h"

struct function {
	struct amount flat, cum;
	bool significant; /* Its flat or cum changed by more than sampling noise explains. */
};

/* One for each frame of the view. */
struct function *count_functions(const struct view *view);
/* The same for a comparison. Only this sets `significant`. */
struct function *count_changes(const struct view *view);
/* The frames in the order of a table: for a comparison by change, the significant ones first. */
uint32_t *order_functions(const struct view *view, const struct function *functions,
                          enum sort_order order);

struct call {
	uint32_t caller, callee; /* Frames of the view. */
	double weight;
	bool indirect; /* In some sample, frames that were not kept lie between the two. */
};

struct calls {
	struct call *items; /* The heaviest first. */
	size_t count, capacity;
};

/* `kept` has one entry for each frame; NULL keeps all. Direct recursion is not a call. */
struct calls count_calls(const struct view *view, const bool *kept);

static inline void calls_deinit(struct calls *calls)
{
	free(calls->items);
}
#define AUTO_CALLS __attribute__((cleanup(calls_deinit)))
