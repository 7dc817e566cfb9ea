/*
 * The names that the kubelet, Docker and Podman leave in the host's files. Their sockets would tell
 * more, but whoever may use those is as good as root. Only root can read the files, so a helper
 * does.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/error.h"

#define NO_USER (-1)

/* Adds an id to a question. `user` is the uid in the cgroup's user slice, for rootless engines. */
void host_files_ask(json_t *question, const char *id, bool is_of_pod, int64_t user);

/* The helper: reads one question from the socket, to its end, and writes the answer. */
int host_files_serve(int socket, struct error *error);
