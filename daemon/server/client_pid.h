#pragma once

#include <sys/types.h>

#include "base/error.h"

/*
 * A client in a container counts process ids in its own way. Given the client's id as we see it
 * (0 if we cannot), this turns `pid`, which is the client itself or its child, into ours.
 */
int client_pid_translate(pid_t client, pid_t *pid, struct error *error);
