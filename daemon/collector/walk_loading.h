/* Loads a runtime's walk into the BPF programs once a process of that runtime is seen. */
#pragma once

#include "collector/state.h"

/* These are for the draining thread, and drain while they load. */
void walks_load_wanted(struct collector *collector);
/* Loads the walks that a capture's processes need, so that its first samples have their frames. */
void walks_prepare_capture(struct collector *collector, const struct stream_request *request);
