/*
 * Addresses in generated code, and the names that come after their samples. Every call is made with
 * the collector's lock.
 */
#pragma once

#include "collector/pending_lookup.h"

/*
 * NULL after setting `ret_pending`, if something has to be read first. Without `walked` it is for
 * the type that the sample allocated, and also NULL if the process's reader names no types.
 */
const struct cached_address *find_generated_address(struct collector *collector,
                                                    struct resolver_input *input,
                                                    const struct walk_frame *walked,
                                                    struct pending_lookup *ret_pending);
/* For a process that is seen in a runtime's engine, which may not have generated any code yet. */
void generated_take_advice(struct collector *collector, struct resolver_input *input,
                           struct pending_lookup *ret_pending);

/* Whether a JIT map written before `time` could still name a frame that was sent unnamed. */
bool generated_owes_names(const struct collector *collector, int64_t time);
/* These are for workers: they release the lock while they block. True if they read any map. */
bool generated_find_names(struct collector *collector, int64_t time);
bool generated_tidy(struct collector *collector, int64_t now);

/*
 * Adds the text of any late names to the dictionary, and tells whether there are any. That addition
 * and all rows must be sent before the names are.
 */
bool generated_announce_names(struct collector *collector);
void generated_send_names(struct collector *collector);

/* Whether files on that mount are open for the process, or with NULL for any. */
bool generated_uses_mount(const struct collector *collector, const struct process *process,
                          uint64_t mount);
/* For a worker. Takes late names from the mount's files and closes them. False if one is busy. */
bool generated_let_go_of_mount(struct collector *collector, uint64_t mount);
