/* Runs a parser of untrusted data in a child that cannot open files and may crash or hang. */
#pragma once

#include "base/buffer.h"

typedef void (*confined_work)(const void *context, struct buffer *out);

/* Gives what `work` appended; nothing if it failed, or ran out of memory or of `seconds`. */
void run_confined(confined_work work, const void *context, unsigned seconds, struct buffer *ret);
