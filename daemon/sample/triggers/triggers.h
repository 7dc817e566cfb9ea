/* The triggers that are loaded now, and the streams that each serves. */
#pragma once

#include "sample/program.h"
#include "sample/triggers/trigger.h"

const struct trigger_kind *trigger_kind_of(enum profile_type type); /* NULL if there is none. */
size_t trigger_kind_count(void); /* How many can be loaded at once. */

/* These block. `by_stream` has STREAM_COUNT entries, and streams of one kind share a trigger. */
int triggers_start(struct trigger **by_stream, const struct program *program, int stream,
                   const struct stream_request *request, struct error *error);
void triggers_stop(struct trigger **by_stream, int stream);
/* Gives each trigger the walks that the timer's program has gained since the trigger was loaded. */
void triggers_add_walks(struct trigger **by_stream, const struct program *program);
