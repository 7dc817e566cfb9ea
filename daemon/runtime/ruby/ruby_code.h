/* Reads Ruby's methods and blocks: `summarise` and `name_frame` of struct runtime. */
#pragma once

#include "runtime/runtime.h"

bool ruby_summarise(const struct token_source *source, const struct frame_token *token,
                    struct buffer *summary);
/* A position is the low bits of the next instruction's address, in words. */
bool ruby_name_frame(struct cursor summary, int32_t position, unsigned depth,
                     struct code_description *ret);
