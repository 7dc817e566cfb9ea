/* From a symbol as the linker knows it to the name that a programmer wrote. */
#pragma once

#include <stddef.h>

/* "parse.isra.0" and "parse.cold" are still `parse`. Other dots belong to the name. */
void cut_clone_suffix(char *symbol);

/* C++ and Rust, without parameters, symbol version or hash. A name that does not fit is cut. */
void demangle(const char *symbol, char *out, size_t capacity);
