/* The triggers that are loaded now, and the streams that each serves. */
#pragma once

#include "sample/program.h"
#include "sample/triggers/trigger.h"

struct triggers {
	struct trigger *by_stream[SHARED_STREAMS];
};

const struct trigger_kind *trigger_kind_of(enum profile_type type); /* NULL if there is none. */
size_t trigger_kind_count(void); /* How many can be loaded at once. */

/* These block. */
int triggers_start(struct triggers *triggers, const struct program *program, int stream,
                   const struct stream_request *request, struct error *error);
void triggers_stop(struct triggers *triggers, int stream);
