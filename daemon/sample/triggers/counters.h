/* Reads the exact counts that a trigger keeps in the kernel, through bpf/counters.h. */
#pragma once

#include "sample/triggers/trigger.h"

typedef void name_event(const void *event, char name[LEAF_NAME_SIZE]);

void counters_flush(const struct trigger *trigger, int stream, const struct trigger_sink *sink,
                    name_event *name);
/* Deletes the entries that no other stream uses. */
void counters_stop(struct trigger *trigger, int stream);
