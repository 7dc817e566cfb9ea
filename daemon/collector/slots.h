/* The frames of a runtime that has `read_slots`. Called with the collector's lock. */
#pragma once

#include "collector/interpreted.h"

/* As interpreted_lookup, for the runtime of the sample's process. */
struct pending_lookup slots_lookup(struct collector *collector, const struct resolver_input *input,
                                   const struct walk *walk, struct user_frame *native);
