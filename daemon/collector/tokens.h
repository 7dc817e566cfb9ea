/*
 * From an interpreter's tokens to frames. A function is summarised once for each process, and
 * named from that summary. Called with the collector's lock.
 */
#pragma once

#include "collector/pending_lookup.h"

/* Summarises the functions that were copied into the snapshot. Returns a lookup for the others. */
struct pending_lookup tokens_learn_snapshot(struct collector *collector,
                                            const struct resolver_input *input);

/* The same in steps. tokens_want() is false for a token that is known, and may change it. */
void tokens_begin(struct collector *collector, const struct resolver_input *input,
                  struct interpreter interpreter);
bool tokens_want(struct collector *collector, const struct resolver_input *input,
                 struct slot_token *token);
struct pending_lookup tokens_lookup(struct collector *collector,
                                    const struct resolver_input *input);

/* Its frame is 0 if it is not to be shown. */
const struct cached_address *tokens_find_frame(struct collector *collector,
                                               const struct resolver_input *input, uint8_t runtime,
                                               const struct frame_token *token);
