/*
 * Checks of the host: whether its kernel, settings and the caller's privileges allow sampling. They
 * need no daemon and change nothing.
 */
#pragma once

#include <jansson.h>

/* These append verdicts to an array. */
void check_kernel(json_t *checks);
/* What a daemon could do if it were started with the caller's rights. */
void check_own_rights(json_t *checks);
