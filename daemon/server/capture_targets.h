/* Whether the processes or threads that a capture names by id are still there. */
#pragma once

#include "profile/select.h"

/* Starts zeroed. The ids before these indexes in the selector's lists have exited. */
struct capture_targets {
	size_t next_pid, next_tid;
};

/* NULL while a selected thread may be alive. After that, a note for the user, to be freed. */
char *capture_targets_ended(struct capture_targets *targets, const struct selector *selector);
/* Adds the running descendants to the pids, for --children with probes, which are per process. */
int capture_targets_add_children(struct selector *selector, struct error *error);
