/* Reads rpm's SQLite database, which it has kept since version 4.16. */
#pragma once

#include "base/buffer.h"

/*
 * Appends the name, "version-release" and architecture of the package that owns `path` beneath
 * `root`, each ended by a NUL; or nothing. It forks, since the database may be a container's.
 */
void rpm_find_owner(int root, const char *path, struct buffer *ret);
