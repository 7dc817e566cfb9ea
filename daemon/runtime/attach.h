/* For a helper that asks a process to write its perf map, over a socket in that process's /tmp. */
#pragma once

#include "base/error.h"
#include "runtime/launch.h"

struct attach_target {
	uint32_t pid;
	int pidfd; /* Signals go through this, so they cannot reach a later process with the pid. */
	int root;
	struct credentials credentials;
};

/* See `ask_for_map` in runtime.h. -ESRCH comes without a message. Needs a deinit in any case. */
int attach_target_init(struct attach_target *target, uint32_t pid, int64_t seen_at,
                       struct error *error);
void attach_target_deinit(struct attach_target *target);

/* Switches to the target's user for good, enters its /tmp, and checks that its map path is safe. */
int attach_enter(const struct attach_target *target, struct error *error);
int attach_check_map(const struct attach_target *target, bool must_exist, struct error *error);
/* Connects to the socket `name`. -1 if that fails, or if the peer is not the target. */
int attach_connect(const struct attach_target *target, const char *name);
