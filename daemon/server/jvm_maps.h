/*
 * Has the JVMs that were sampled write their maps. For each, a helper is sent a time at which it
 * was seen, and answers with a struct helper_greeting. All of this is for the event loop.
 */
#pragma once

#include "profile/profile.h"
#include "server/server.h"

struct jvm_maps;

/* What goes wrong is noted in `notes`, which is borrowed; or if that is NULL, logged. */
struct jvm_maps *jvm_maps_create(struct server *server, struct profile *notes);
void jvm_maps_destroy(struct jvm_maps *maps); /* At any time. NULL is fine. */

/* Remembers the JVMs in the rows of `profile`. */
void jvm_maps_observe(struct jvm_maps *maps, const struct profile *profile);
bool jvm_maps_are_due(const struct jvm_maps *maps, int64_t pause);
/* Once they are due: asks those that are remembered, and forgets them. */
void jvm_maps_ask(struct jvm_maps *maps);
/* Asks them a last time, and calls `done` once the names have reached the captures. */
void jvm_maps_finish(struct jvm_maps *maps, void (*done)(void *context), void *context);
