/* Marks where a stack runs through a runtime whose own frames could not be read. */
#pragma once

#include "collector/interpreted.h"

/* Adds a "[... frames missing]" for each such runtime. `interpreter` may know the reason. */
void mark_missing_frames(struct stack_table *stacks, struct interpreter interpreter,
                         struct merged_stack *stack);
