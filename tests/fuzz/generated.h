/* What the targets for perf maps and jitdump files share. */
#pragma once

#include "fuzz.h"
#include "runtime/jit/jit_format.h"

/* Follows a file as the input is written to it in two parts. True if it names any code. */
bool check_jit_file(const struct jit_format *format, struct cursor input);
