/* Reads CPython's code objects: `summarise` and `name_frame` of struct runtime. */
#pragma once

#include "runtime/runtime.h"

bool python_summarise(const struct token_source *source, const struct frame_token *token,
                      struct buffer *summary);
/* A position is a byte offset in the instructions, and negative before the first. */
bool python_name_frame(struct cursor summary, int32_t position, unsigned depth,
                       struct code_description *ret);
