/* Whether the processes or threads that a capture names by id are still there. */
#pragma once

#include "profile/select.h"

/* Zeroed, it is ready. The ids before these places in the selector's lists have ended. */
struct capture_targets {
	size_t next_pid, next_tid;
};

/* A note to be freed, once no thread is left that the ids could select; until then NULL. */
char *capture_targets_ended(struct capture_targets *targets, const struct selector *selector);
/* For --children, where processes have to be probed one by one: adds those that are running now. */
int capture_targets_add_children(struct selector *selector, struct error *error);
