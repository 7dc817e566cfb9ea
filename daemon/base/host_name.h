#pragma once

#include <stdbool.h>
#include <sys/utsname.h>

/* In a container the name is EMBER_HOSTNAME, since its own says nothing of the host. */
struct utsname host_system(void);

/* Whether a URL's host, without brackets, is this machine by its spelling alone. */
bool host_is_loopback(const char *host);
/* "[::1]" gives "::1". The caller frees it. */
char *host_without_brackets(const char *host);
