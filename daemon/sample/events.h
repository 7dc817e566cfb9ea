/* The perf events of every online CPU: its process records and its sampling timers. */
#pragma once

#include "base/error.h"
#include "sample/rings.h"

enum timer {
	TIMER_HISTORY,
	TIMER_CAPTURES,
	TIMER_TRIGGER, /* Runs a trigger's own program. */
	TIMER_COUNT
};

struct events;

/* Timers run `program_fd`, or if that is -1 write samples themselves. Borrows it and `rings`. */
int events_create(struct rings *rings, int program_fd, struct events **ret, struct error *error);
void events_destroy(struct events *events); /* NULL is fine. */

/* A period of 0 stops the timer. */
int events_set_timer(struct events *events, enum timer timer, uint64_t period, struct error *error);
/* Call whenever the collector is awake: see timer_pair.h. */
void events_take_turns(struct events *events, int64_t now);
/* Borrows the program until TIMER_TRIGGER is stopped. */
void events_set_trigger_program(struct events *events, int program_fd);
/* True if a CPU came or came back, in which case process records may have been missed. */
bool events_follow_hotplug(struct events *events, int64_t now);
int events_cpu_count(const struct events *events);
