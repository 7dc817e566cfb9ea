/* From a symbol as the linker knows it to the name that a programmer wrote. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* "parse.isra.0" and "parse.cold" are still `parse`. Other dots belong to the name. */
void cut_clone_suffix(char *symbol);

/*
 * C++, Rust, D and OCaml, without parameters, symbol version or hash. A name that does not fit is
 * cut. False if it would take too long, and so stays mangled.
 */
bool demangle(const char *symbol, char *out, size_t capacity);

/* In place. GNAT's symbols look like those of C, so call it only for a file known to be Ada. */
void demangle_ada(char *symbol);
