/*
 * Runs the lookup that a sample waits for, under a deadline and a share of CPU time. A file, or a
 * process with generated code, that exceeds either is refused further lookups, so only its own
 * frames go unnamed.
 */
#pragma once

#include "collector/pending_lookup.h"

enum admission {
	LOOKUP_MAY_RUN,
	LOOKUP_MUST_WAIT, /* For another that is under way. */
	LOOKUP_REFUSED
};

enum admission lookup_admission(struct collector *collector, const struct resolver_input *input,
                                const struct pending_lookup *pending);

/* Whether the lookup that has set this flag is past its deadline. */
bool lookup_is_overdue(const struct collector *collector, const bool *busy);

/* Call on a thread of the pool. If the deadline passes first, another thread calls `give_up`. */
void lookup_run(struct collector *collector, struct resolver_input *input,
                const struct pending_lookup *pending,
                void (*give_up)(struct collector *collector, struct resolver_input *input));

/* Closing can stall too, and then counts against the file system. */
void lookup_close(struct collector *collector, struct binary *binary);

/* Keeps the files of overdue lookups on the list for `status`. */
void lookups_note_stalled(struct collector *collector);
