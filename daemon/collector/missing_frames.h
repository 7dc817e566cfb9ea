/* Marks where a stack runs through a runtime whose own frames could not be read. */
#pragma once

#include "collector/interpreted.h"

/* Adds a frame like "[Perl frames missing]" for each such runtime. `advice` is the process's. */
void mark_missing_frames(struct stack_table *stacks, uint32_t advice, struct merged_stack *stack);
