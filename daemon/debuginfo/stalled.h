/* A search cannot be cancelled, so a child tries each one first. */
#pragma once

#include "debuginfo/unresolved.h"

/*
 * By the module's id, whether the search for its files does not end in time. Only a search beneath
 * running processes is tried, since any user can stall that. The caller frees the result.
 */
bool *find_stalled_modules(const struct unresolved *unresolved, const struct profile *profile,
                           const struct places *places);
