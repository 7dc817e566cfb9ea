/*
 * Short-lived helpers do what the server has no right to do. The supervisor starts them from its
 * table (supervisor/helper_table.c), and each talks to the server alone.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

enum helper_kind {
	HELPER_LINES,
	HELPER_DEBUGINFOD,
	HELPER_MAP,
	HELPER_NAMES,
	HELPER_CONTAINERS,
	HELPER_KIND_COUNT,
};

/* The first bytes on a helper's socket: whether it runs, and if not, why. */
struct helper_greeting {
	int status;
	struct error error;
};

/*
 * Returns a stream socket to a new helper, or -errno. The socket ends when the helper does, at
 * the latest at its time limit. `pid` is the process that it is to work on, or 0. This blocks, so
 * call it from a route's `answer`, with the server's `control_fd`.
 */
int helper_open(int control_fd, enum helper_kind kind, pid_t pid, struct error *error);
