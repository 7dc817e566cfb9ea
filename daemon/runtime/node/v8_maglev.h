/*
 * Before V8 14, Maglev's code has no source positions. But each call and each check leads to an
 * exit for deoptimisation, whose translation lists the frames that the interpreter would then need.
 */
#pragma once

#include "runtime/node/v8_code.h"

/* As v8_code_inlined. Elsewhere it gives the frames of the next call or check. */
bool v8_maglev_inlined(struct v8_heap *heap, const struct v8_code *code, uint64_t at, bool is_call,
                       struct v8_inlined *ret);

/*
 * Slow paths, such as that of an allocation, lie after all other code and have no position in any
 * version. For a call there, this gives the address that it serves: the one before its jump back.
 */
uint64_t v8_maglev_origin(struct v8_heap *heap, const struct v8_code *code, uint64_t at);
