/* One capture on all of the client's hosts: arming it, waiting, and fetching the profiles. */
#pragma once

#include "command.h"
#include "commands/workload.h"

/* `request` holds the capture's parameters. Returns once every host that could is sampling. */
int capture_arm(struct invocation *call, struct request *request, struct error *error);

/*
 * Lets the workload run, if there is one, and waits for its end, for `duration` or for Ctrl-C.
 * Returns 1 after Ctrl-C, 0 otherwise, or -errno.
 */
int capture_wait(struct invocation *call, struct workload *workload, int64_t duration,
                 struct error *error);

/* Stops the capture, and leaves each host's profile with it. `request` shapes the answer. */
int capture_fetch(struct invocation *call, struct request *request, struct error *error);
