/*
 * The flight recorder adds to the history why threads waited, who grew the memory and what
 * happened. Each of its parts is a trigger or two, with streams that have no end. Now and then a
 * thread of the pool reviews them: it sweeps, and holds their hooks to their budgets. Called with
 * the lock.
 */
#pragma once

#include "collector/state.h"

/* Starts and stops parts to suit the settings, if those have changed and no review is under way. */
void recorder_configure(struct collector *collector);
/* Begins a review if one is due, or asked for. */
void recorder_tick(struct collector *collector, int64_t now);
/* Whether a query or a hook waits for a review. */
bool recorder_is_wanted(struct collector *collector);
/* Whether a hook is detached for its budget, so that sweeps replace it at every tick. */
bool recorder_needs_ticks(const struct collector *collector);

static inline bool recorder_owes_answer(const struct collector *collector)
{
	return collector->recorder.is_asked || collector->recorder.is_answering;
}
