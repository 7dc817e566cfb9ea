/* The collector's half of located.h. */
#pragma once

#include "runtime/runtime.h"

/* Runs a runtime's `locate` step. False unless the function still has the token's fingerprint. */
bool located_check(const struct token_source *source, const struct frame_token *token,
                   int (*locate)(__u64 address), struct located_function *ret);
/* The same, and appends the texts in their order, each with a closing NUL. */
bool located_summarise(const struct token_source *source, const struct frame_token *token,
                       int (*locate)(__u64 address), struct buffer *summary);

/* The file name for a runtime's built-in C functions. Tables of waits skip such frames. */
#define BUILT_IN_FILE "<built-in>"

/* "Cart::total (cart.pm)", or without a file the function alone. */
void describe_function(struct code_description *ret, const char *file, uint32_t line,
                       const char *format, ...) __attribute__((format(printf, 4, 5)));
