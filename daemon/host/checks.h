/* Whether this host lets Ember do its job. Needs no daemon and changes nothing. */
#pragma once

#include <jansson.h>

/* These append verdicts to an array. */
void check_kernel(json_t *checks);
/* What a daemon could do if it were started with the caller's rights. */
void check_own_rights(json_t *checks);
