/*
 * The labels that a program gave a sample. They may be personal, or unique to a request, so
 * captures get them all as attributes, and the history only the trace ids and the keys that the
 * config lists.
 */
#pragma once

#include "collector/state.h"

struct own_labels {
	uint32_t custom; /* A string of the dictionary. */
	size_t attributes; /* As in a row. */
};

struct own_labels own_labels_add(struct collector *collector, const struct raw_sample *sample,
                                 const struct process *process);
/* Whether the sample uses a key that its process published after the keys were last read. */
bool own_labels_lack_keys(const struct raw_sample *sample, const struct process *process);
