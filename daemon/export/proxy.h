/* Which HTTP proxy a destination goes through. */
#pragma once

#include "export/destination.h"

/* Sets `destination->proxy` from the config's value, or from the environment if that is NULL. */
int proxy_choose(struct destination *destination, const char *given, struct error *error);
/* Whether a list in the form of no_proxy covers the backend. */
bool proxy_is_bypassed(const char *list, const struct endpoint *backend);
