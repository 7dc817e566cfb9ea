/* WebAssembly's code lies outside the heap, and is listed by a C++ object for each module. */
#pragma once

#include "runtime/node/v8_heap.h"

/* Appends the frame at `at`, as v8_function_append does. `instance` is what the frame holds. */
bool v8_wasm_append(struct v8_heap *heap, uint64_t instance, uint64_t at, struct buffer *out);
