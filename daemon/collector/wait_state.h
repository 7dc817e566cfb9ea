/* Corrects the state that a blocked thread's system call suggests, by the frames of its stack. */
#pragma once

#include "collector/stack_table.h"
#include "model/raw_sample.h"
#include "options/option.h"

/* The user's own rows: for each state, shell patterns separated by commas. A plain value. */
struct state_patterns {
	char of[STATE_COUNT][1024];
};

extern const struct option_group state_options; /* The [states] section of the config. */

void wait_state_refine(struct stack_table *stacks, const struct state_patterns *patterns,
                       struct stack stack, struct raw_sample *sample);
