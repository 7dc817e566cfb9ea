/* A search for debug files may hang and cannot be cancelled, so a child process tries it first. */
#pragma once

#include "debuginfo/unresolved.h"

/*
 * Returns an array by module id: true where the search timed out. Only searches in the roots of
 * running processes are tried, since any user can stall those. The caller frees the result.
 */
bool *find_stalled_modules(const struct unresolved *unresolved, const struct profile *profile,
                           const struct places *places);
