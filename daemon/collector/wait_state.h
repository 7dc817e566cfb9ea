/* Corrects the state that a blocked thread's system call suggests, by the frames of its stack. */
#pragma once

#include "collector/stack_table.h"
#include "model/raw_sample.h"
#include "options/option.h"

/* From the config: for each state, function globs separated by commas. It holds no pointers. */
struct state_patterns {
	char of[STATE_COUNT][1024];
};

extern const struct option_group state_options; /* The [states] section of the config. */

void wait_state_refine(struct stack_table *stacks, const struct state_patterns *patterns,
                       struct stack stack, struct raw_sample *sample);
