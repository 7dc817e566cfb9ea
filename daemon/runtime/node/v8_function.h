/* A JavaScript function: its fingerprint, its name, and its place in a script. */
#pragma once

#include "runtime/node/v8_heap.h"

struct v8_function {
	uint64_t shared; /* Its SharedFunctionInfo. */
	uint64_t data; /* Its bytecode or baseline code. */
	uint64_t script, script_name;
	uint64_t of_script; /* The fingerprint of its script. */
	struct v8_scope scope;
	uint32_t fingerprint; /* 0 for a built-in function, of which no more is known. */
};

bool v8_function_read(struct v8_heap *heap, uint64_t shared, struct v8_function *ret);
bool v8_function_of_closure(struct v8_heap *heap, uint64_t closure, struct v8_function *ret);
bool v8_function_has_bytecode(struct v8_heap *heap, const struct v8_function *function,
                              uint64_t bytecode);
/* `ret` must be empty, and stays so for a script that has no name. */
bool v8_function_script_name(struct v8_heap *heap, const struct v8_function *function,
                             struct buffer *ret);
/* Appends "total (cart.js:12)" and the script's whole name, each with a NUL. */
bool v8_function_append(struct v8_heap *heap, const struct v8_function *function,
                        struct buffer *out);

/* The same for a frame that has no script. */
void v8_append_frame(struct buffer *out, const char *name);
/* "sort (built-in)", or without a function or a name, "(built-in)". */
void v8_append_builtin(struct v8_heap *heap, uint64_t shared, struct buffer *out);
/* The part of a script's name that is shown in a frame's name. */
const char *v8_short_script(const char *script);
