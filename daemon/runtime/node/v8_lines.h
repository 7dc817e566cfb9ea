/* V8 makes a script's table of lines only when it needs one, so they are counted in the source. */
#pragma once

#include "runtime/node/v8_heap.h"

/* The line, from 1, that holds the character at `position`. */
bool v8_line_at(struct v8_heap *heap, uint64_t source, uint64_t of_script, uint32_t position,
                uint32_t *ret);
