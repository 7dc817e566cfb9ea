/*
 * Which processes may be probed. The server, which receives the requests for captures, grants them.
 * The collector parses untrusted data, so it may ask for probes only in granted processes.
 */
#pragma once

#include <stdbool.h>

#include "base/memory.h"
#include "ember/control.h"

struct granted_process {
	uint32_t pid;
	uint64_t start_time; /* Tells it from a later process with the same id. */
};

struct probe_grant {
	int64_t until; /* 0 for a stream without a capture that probes. */
	VECTOR(struct granted_process) processes;
	/* For a command, whose descendants are granted too. */
	uint64_t command_start_time;
	char *command_cgroups; /* NULL without a command. */
};

/* Starts zeroed. */
struct probe_grants {
	struct probe_grant by_stream[1 + EMBER_MAX_CAPTURES];
};

void probe_grants_deinit(struct probe_grants *grants);
/* Applies a CONTROL_PROBES message, which replaces the earlier grant of its stream. */
void probe_grants_set(struct probe_grants *grants, const struct control_message *message);
/* 0 if one of these streams covers the thread. Otherwise a refusal of model/uprobe.h, or -ESRCH. */
int probe_grants_check(struct probe_grants *grants, uint32_t streams, uint32_t tid);
