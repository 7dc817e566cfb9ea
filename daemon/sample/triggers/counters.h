/* Reads the exact counts that a trigger keeps in the kernel, through bpf/counters.h. */
#pragma once

#include "sample/triggers/trigger.h"

void counters_flush(struct trigger *trigger, int stream, const struct trigger_sink *sink);
/* Deletes the entries that no other stream uses. */
void counters_stop(struct trigger *trigger, int stream);
