/* When each process of a captured command began and ended, for --format tree. */
#pragma once

#include "collector/state.h"

/* Call it after processes_apply() for the same event. */
void process_marks_add(struct collector *collector, const struct process_event *event);
