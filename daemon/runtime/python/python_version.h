/* Which CPython a file holds, and its layout. */
#pragma once

#include "runtime/python/python_layout.h"
#include "runtime/runtime.h"

bool python_identify(struct binary *binary, struct interpreter_file *file);
/* The layout of Python 3.`version`. NULL if it is unknown. */
const struct python_layout *python_release(uint16_t version, bool is_free_threaded);
