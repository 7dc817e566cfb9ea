/* Every helper, and all that it may do. */
#include "supervisor/helpers.h"

const struct helper_spec helper_table[HELPER_KIND_COUNT] = {};
