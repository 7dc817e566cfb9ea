/*
 * Before V8 14, Maglev's code has no source positions. But each call and each check leads to an
 * exit for deoptimisation, whose translation lists the frames that the interpreter would then need.
 */
#pragma once

#include "runtime/node/v8_code.h"

/* As v8_code_inlined. Elsewhere it gives the frames of the next call or check. */
bool v8_maglev_inlined(struct v8_heap *heap, const struct v8_code *code, uint64_t at, bool is_call,
                       struct v8_inlined *ret);
