/* Frames from a code reader that goes by the stack too. Called with the collector's lock. */
#pragma once

#include "collector/jit_table.h"
#include "collector/pending_lookup.h"

/*
 * The entry has to be up to date, and not busy. Without `frame`, it is for the type that the sample
 * allocated. NULL after setting `ret_pending`, if the process has to be read first.
 */
const struct cached_address *find_reader_frame(struct collector *collector,
                                               const struct resolver_input *input,
                                               struct jit_process *entry,
                                               const struct walk_frame *frame,
                                               struct pending_lookup *ret_pending);
