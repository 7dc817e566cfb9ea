/*
 * Before V8 14, Maglev's code has no source positions. But each call that can lead to
 * deoptimisation has a translation, which lists the frames that the interpreter would then need.
 */
#pragma once

#include "runtime/node/v8_code.h"

/* As v8_code_inlined. It finds none where `at` is not the last byte of such a call. */
bool v8_maglev_inlined(struct v8_heap *heap, const struct v8_code *code, uint64_t at,
                       struct v8_inlined *ret);
