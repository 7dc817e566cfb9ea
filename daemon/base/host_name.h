#pragma once

#include <stdbool.h>
#include <sys/utsname.h>

/* uname(), but EMBER_HOSTNAME overrides the node name, since a container's is not the host's. */
struct utsname host_system(void);

/* Whether `host`, without brackets, is localhost or a loopback address. Does no DNS lookup. */
bool host_is_loopback(const char *host);
/* "[::1]" gives "::1". The caller frees it. */
char *host_without_brackets(const char *host);
