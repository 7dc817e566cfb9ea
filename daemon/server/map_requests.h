/*
 * Has sampled processes write their JIT maps, where the runtime does so only if asked. For each, a
 * helper is sent a struct map_request, and answers with a struct helper_greeting. All of this is
 * for the event loop.
 */
#pragma once

#include "ember/runtime_table.h"
#include "profile/profile.h"
#include "server/server.h"

struct map_request {
	int64_t seen_at; /* CLOCK_MONOTONIC */
	uint64_t runtime;
};

struct map_requests;

/*
 * `asked` has a bit for each runtime whose processes may be asked. What goes wrong is noted in
 * `notes`, which is borrowed; or if that is NULL, logged.
 */
struct map_requests *map_requests_create(struct server *server, uint32_t asked,
                                         struct profile *notes);
void map_requests_destroy(struct map_requests *maps); /* At any time. NULL is fine. */

/* Remembers the processes in the profile's rows that write a JIT map only when asked. */
void map_requests_observe(struct map_requests *maps, const struct profile *profile);
bool map_requests_are_due(const struct map_requests *maps, int64_t pause);
/* Asks the remembered processes, and forgets them. Call only if map_requests_are_due(). */
void map_requests_ask(struct map_requests *maps);
/* Asks them a last time, and calls `done` once the names have reached the captures. */
void map_requests_finish(struct map_requests *maps, void (*done)(void *context), void *context);
