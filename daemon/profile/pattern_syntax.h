/* Translates POSIX extended regular expressions, as glibc reads them in the C locale, for PCRE2. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* `out` must be empty. Compile the result with PCRE2_DOTALL. Fails with -EINVAL. */
int pattern_translate(const char *text, struct buffer *out, struct error *error);
