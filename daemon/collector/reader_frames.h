/* Frames from a code reader that needs the stack as well as the address. Called with the lock. */
#pragma once

#include "collector/jit_table.h"
#include "collector/pending_lookup.h"

/*
 * How long samples may wait in the rings. Samples that are still unread when their process ends get
 * no names, so the pause is a small part of the youngest process's age.
 */
int64_t reader_frames_pause(const struct collector *collector, int64_t now, bool is_capturing);

/* Gives 0 if the kernel's name for the thread is all there is, or after setting `ret_pending`. */
uint32_t find_whole_thread_name(struct collector *collector, const struct resolver_input *input,
                                struct pending_lookup *ret_pending);

/*
 * The entry has to be up to date, and not busy. Without `frame`, it is for the type that the sample
 * allocated. NULL after setting `ret_pending`, if the process has to be read first.
 */
const struct cached_address *find_reader_frame(struct collector *collector,
                                               const struct resolver_input *input,
                                               struct jit_process *entry,
                                               const struct walk_frame *frame,
                                               struct pending_lookup *ret_pending);
