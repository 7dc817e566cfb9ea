/* Finds where a process keeps its labels, and tells BPF. Called with the collector's lock. */
#pragma once

#include "collector/pending_lookup.h"

/* What has to be read before a sample's labels are known. Call it before unwinding. */
struct pending_lookup label_sources_lookup(const struct collector *collector,
                                           const struct resolver_input *input);
/* Call it after unwinding, since the frames show whether a program has a native runtime. */
void label_sources_announce(struct collector *collector, const struct resolver_input *input);
