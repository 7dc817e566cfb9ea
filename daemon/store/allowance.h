/*
 * When a query may run, and how it keeps within max_memory. It runs in one of its listener's few
 * slots, and in a room. Of a room, half is for the profile and the work on it, and the rest for
 * earlier answers that are still being streamed. Those hold no room, and a slot only while they
 * make their next part, so a slow client delays nobody until their memory is used up.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "store/history.h"

/* What was given up, since the start. */
struct concessions {
	_Atomic uint64_t captures_coarsened, answers_coarsened, answers_refused;
};

extern struct concessions concessions;

/* One listener's. */
struct allowance {
	size_t slots;
	bool is_remote;
	uint64_t arrivals, departures; /* Slots are granted in order of arrival. */
	_Atomic size_t streaming_bytes; /* What the answers that are being streamed hold. */
	_Atomic int64_t streamed_at; /* When a client last took a part: monotonic. */
};

/* All of these are for any thread but the event loop's, and may wait. */

void allowance_take_slot(struct allowance *allowance);
void allowance_release_slot(struct allowance *allowance);
/* Takes a slot and a room once the clients have read enough. False if they have stalled instead. */
bool allowance_admit(struct allowance *allowance);

void allowance_enter_room(void);
/* history_query() for a thread in a room: it moves to the large one rather than lose anything. */
int allowance_query(struct history *history, const struct history_query *query,
                    struct profile **ret, struct error *error);
/* Moves from a small room to the large one. False if the thread was in no small one. */
bool allowance_enlarge_room(void);
void allowance_leave_room(void); /* If the thread is in one. */
