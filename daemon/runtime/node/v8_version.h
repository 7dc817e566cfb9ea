/* Which V8 a file holds. */
#pragma once

#include "runtime/runtime.h"

/* The layout's version is 0 unless v8_layout.h has it, and the file's own tables agree. */
bool v8_identify(struct binary *binary, struct interpreter_file *file);
