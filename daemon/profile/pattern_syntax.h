/* POSIX extended regular expressions, as glibc reads them in the C locale, in PCRE2's syntax. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Fills the empty `out`, for PCRE2_DOTALL. Fails with -EINVAL. */
int pattern_translate(const char *text, struct buffer *out, struct error *error);
