/* The memory ceiling, max_memory in [daemon]: computing, checking and applying it. */
#pragma once

#include "supervisor/config.h"

#define CEILING_AUTO (-1)

extern const struct option_type option_ceiling; /* int64_t: a size, or CEILING_AUTO for "auto" */

int ceiling_check(const struct config *config, struct error *error);
/* Call it before forking the children, which inherit the budget. */
void ceiling_apply(const struct config *config);
/* Warns of the other keys that the ceiling in force overrules. */
void ceiling_warn(const struct config *config);
