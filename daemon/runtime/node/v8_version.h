/* Which V8 a file holds. */
#pragma once

#include "runtime/runtime.h"

/* 0 unless v8_layout.h has that version, and the file's own tables agree with it. */
bool v8_identify(struct binary *binary, struct interpreter_file *file);
