#pragma once

#include <stdbool.h>

/* Whether a URL's host, without brackets, is this machine by its spelling alone. */
bool host_is_loopback(const char *host);
/* "[::1]" gives "::1". The caller frees it. */
char *host_without_brackets(const char *host);
