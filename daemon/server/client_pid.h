#pragma once

#include <sys/types.h>

#include "base/error.h"

/*
 * Translates `pid` from the client's pid namespace into ours. It must be the client itself or its
 * child. `client` is the client's pid in our namespace, or 0 if we cannot see it.
 */
int client_pid_translate(pid_t client, pid_t *pid, struct error *error);
