/* A connection to a remote daemon's socket: ssh, with `emberctl relay` at its far end. */
#pragma once

#include "client.h"

/* Starts ssh in place of any earlier one. Returns a connected socket, or -errno. */
int tunnel_open(struct host *host);
/* Ends ssh. If `complaint` is not NULL, it receives the last line that ssh printed, or "". */
void tunnel_close(struct host *host, struct error *complaint);
