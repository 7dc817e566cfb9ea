/* Function names as other tools print them, respelt as Ember's own so that the two compare. */
#pragma once

#include "profile/profile.h"

/*
 * Demangled, and without parameters, hash, symbol version or clone suffix. What is not a name of
 * C, C++ or Rust stays as it is. `text` may lie in the profile.
 */
uint32_t foreign_add_name(struct profile *profile, const char *text, size_t length);

/* C++ prints the return type of a function template before its name. */
const char *skip_return_type(const char *name);
