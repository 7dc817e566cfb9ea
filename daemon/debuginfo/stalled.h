/* A search cannot be given up halfway, so a child tries each one first. */
#pragma once

#include "debuginfo/lacking.h"

/*
 * By the module's id, whether the search for its files does not end in time. Only a search beneath
 * running processes is tried, since any user can stall that. The caller frees the result.
 */
bool *find_stalled_modules(const struct lacking *lacking, const struct profile *profile,
                           const struct places *places);
