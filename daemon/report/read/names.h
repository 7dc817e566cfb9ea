/* Function names as other tools print them, respelt as Ember's own so that the two compare. */
#pragma once

#include "profile/profile.h"

/*
 * Demangled, and without parameters, hash, symbol version or clone suffix. What is not a name of
 * compiled code or Java stays as it is. `text` may lie in the profile.
 */
uint32_t foreign_add_name(struct profile *profile, const char *text, size_t length);

/* Java's methods and C++'s function templates are printed with their return type first. */
const char *skip_return_type(const char *name);
