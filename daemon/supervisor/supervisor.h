/*
 * The supervisor is the one process that stays root. It reads the config, opens whatever takes
 * privileges, and starts and watches the collector, the server and the helpers. It parses nothing
 * that a client or a profiled process wrote.
 */
#pragma once

#include "supervisor/config.h"

/*
 * Runs the daemon to its end, and returns the exit status, or -errno if it could not start. A
 * standalone daemon serves captures only: it keeps no history, writes a line to stdout once it is
 * ready, and takes the socket's folder with it when it ends.
 */
int supervise(const struct config_source *source, bool is_standalone, struct error *error);
