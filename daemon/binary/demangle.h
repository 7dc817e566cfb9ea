/* From a symbol as the linker knows it to the name that a programmer wrote. */
#pragma once

#include <stddef.h>

/* C++ and Rust, without parameters, symbol version or hash. A name that does not fit is cut. */
void demangle(const char *symbol, char *out, size_t capacity);
