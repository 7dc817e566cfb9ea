/* Which interpreter a process runs. Called with the collector's lock. */
#pragma once

#include "collector/pending_lookup.h"

/*
 * Looks for an interpreter among the process's files, by their names. Waiting for a sample in its
 * loop would cost the frames of that sample, and of all that were taken before the collector next
 * woke.
 */
struct pending_lookup interpreters_lookup(struct collector *collector,
                                          const struct resolver_input *input);

/* Asks the draining thread to load the runtime's walk: see walk_loading.h. */
void interpreters_want_walk(struct collector *collector, uint8_t runtime);

/* Has BPF take snapshots of this sample's program from now on, or records why it cannot. */
struct pending_lookup interpreters_notice(struct collector *collector,
                                          const struct resolver_input *input,
                                          const struct mapping *mapping);

/* What the process adds to the addresses in its interpreter's file, or UNKNOWN_BIAS. */
uint64_t interpreters_bias(const struct process *process);

/* Unwinds generated code whose functions are already in the snapshot. NULL for any other code. */
const struct cached_address *interpreters_pass_compiled(struct collector *collector,
                                                        const struct resolver_input *input,
                                                        const struct mapping *mapping,
                                                        const struct walk_frame *frame,
                                                        struct pending_lookup *ret_pending);
