/* Root frames for the formats that hold whole stacks, and have no other place for --by. */
#pragma once

#include "report/labels.h"

/* Returns the id of the row's stack with a root frame prepended for each key. */
uint32_t profile_add_roots(struct profile *profile, const struct row *row,
                           const struct root_keys *roots);
