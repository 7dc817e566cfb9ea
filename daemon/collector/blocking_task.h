/* Runs a trigger's slow steps on a thread of the pool, while the caller goes on draining. */
#pragma once

#include "collector/state.h"

/* For the draining thread, with the collector's lock. It returns when the step is done. */
int blocking_task_run(struct collector *collector, struct trigger_call call);
