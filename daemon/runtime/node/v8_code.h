/* The machine code that V8 generates, and the functions that it has inlined there. */
#pragma once

#include "runtime/node/v8_function.h"

#define V8_MOST_INLINED 32

enum v8_code_kind {
	V8_CODE_OTHER,
	V8_CODE_REGEXP,
	V8_CODE_BASELINE,
	V8_CODE_MAGLEV,
	V8_CODE_TURBOFAN,
};

struct v8_code {
	uint64_t object;
	uint64_t start;
	uint32_t size;
	enum v8_code_kind kind;
	uint64_t data; /* How to deoptimise it; for baseline code, its bytecode. */
	uint64_t positions;
};

/* Innermost first. */
struct v8_inlined {
	size_t count;
	struct v8_function functions[V8_MOST_INLINED];
};

/* Searches back from `at` for the code's header. The closure may already point at newer code. */
bool v8_code_find(struct v8_heap *heap, uint64_t at, struct v8_code *ret);

static inline bool v8_code_is_optimised(const struct v8_code *code)
{
	return code->kind >= V8_CODE_MAGLEV;
}

/* For optimised code only. The inlined functions exclude the one that v8_code_function() gives. */
bool v8_code_function(struct v8_heap *heap, const struct v8_code *code, struct v8_function *ret);
bool v8_code_inlined(struct v8_heap *heap, const struct v8_code *code, uint64_t at, bool is_call,
                     struct v8_inlined *ret);
/* The function that the deoptimisation data knows by this number. */
bool v8_code_literal(struct v8_heap *heap, const struct v8_code *code, int64_t number,
                     struct v8_function *ret);
