/*
 * Before V8 14, Maglev's code has no source positions. But each call and each check leads to an
 * exit for deoptimisation, whose translation lists the frames that the interpreter would then need.
 */
#pragma once

#include "runtime/node/v8_code.h"

/* Like v8_code_inlined(). Between calls and checks, it gives the frames of the next one. */
bool v8_maglev_inlined(struct v8_heap *heap, const struct v8_code *code, uint64_t at, bool is_call,
                       struct v8_inlined *ret);

/*
 * Slow paths, such as an allocation's, lie after all other code and have no source position in any
 * version. For a call in one, this gives the address in the main code just before where it rejoins.
 */
uint64_t v8_maglev_origin(struct v8_heap *heap, const struct v8_code *code, uint64_t at);
