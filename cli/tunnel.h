/* A connection to a remote daemon's socket: ssh, with `emberctl relay` at its far end. */
#pragma once

#include "client.h"

/* Starts the host's `ssh` in place of any earlier one. Returns a connected socket, or -errno. */
int tunnel_open(struct host *host);
