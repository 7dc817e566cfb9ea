/*
 * A run is a thread's time on the CPU between two waits. This finds runs that are far longer than
 * their thread's usual one, such as a stall of an event loop. It needs no hook: the timer's samples
 * tell how often the thread has blocked so far.
 */
#pragma once

#include "collector/state.h"

/* For each of the timer's samples, in the order of time. Sets `running_since`. */
void long_runs_notice(struct collector *collector, struct raw_sample *sample);
/* For a sample that has `running_since`, once it is resolved. */
void long_runs_add(struct collector *collector, const struct raw_sample *sample, uint32_t stack,
                   uint32_t labels);
/* Makes rows of long runs that ended, or doubled since their last row. With `all`, of every one. */
void long_runs_report(struct collector *collector, bool all);
