/*
 * How answers keep within max_memory. Each is made in a room, and waits for a free one. Of a room,
 * half is for the profile and the work on it, a quarter for the body, and a quarter for earlier
 * bodies that their clients have yet to read. Without a ceiling nothing here waits or binds.
 */
#pragma once

#include "server/listener.h"

/* What was given up, since the start. */
struct concessions {
	_Atomic uint64_t captures_coarsened, answers_coarsened, answers_refused;
};

extern struct concessions concessions;

/* For any thread but the event loop's. */
void allowance_enter_room(void);
void allowance_leave_room(void);
/* Enters once the listener's clients have read enough. False if they have stalled instead. */
bool allowance_await_room(struct listener *listener);

size_t allowance_for_body(void);
/* Coarsens the profile until any format can be made of it. `ways` of them share the room. */
void allowance_fit(struct profile *profile, bool by_row, size_t ways);
