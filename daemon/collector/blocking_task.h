/* Runs a trigger's slow steps on a thread of the pool, while the caller goes on draining. */
#pragma once

#include "collector/state.h"

/* Each is called by the draining thread, with the collector's lock, and returns when it is done. */
int blocking_task_load(struct collector *collector, int stream,
                       const struct stream_request *request, struct error *error);
void blocking_task_begin(struct collector *collector, int stream);
void blocking_task_flush(struct collector *collector, int stream);
void blocking_task_unload(struct collector *collector, int stream);
