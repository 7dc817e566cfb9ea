/* max_memory in [daemon]: whether it can be kept on this host, and putting it in force. */
#pragma once

#include "supervisor/config.h"

int ceiling_check(const struct config *config, struct error *error);
/* Before the children start, which inherit it. Warns of the other keys that it overrules. */
void ceiling_apply(const struct config *config);
