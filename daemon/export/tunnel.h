/*
 * A CONNECT tunnel for TLS through a proxy. It works on the raw socket, since libevent 2.1 cannot
 * start TLS on a connection that is in use.
 */
#pragma once

#include "export/destination.h"

/*
 * Sends CONNECT on a socket that is connecting to the proxy, and reads the answer. Blocks until the
 * monotonic `deadline`, or until `*is_stopping`.
 */
int tunnel_connect(int socket, const struct destination *destination, int64_t deadline,
                   const _Atomic bool *is_stopping, struct error *error);
