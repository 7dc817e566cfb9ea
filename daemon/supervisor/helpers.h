/* Starts short-lived helpers at the server's request (server/helper.h), and ends them in time. */
#pragma once

#include "server/helper.h"
#include "supervisor/config.h"
#include "supervisor/confine.h"

#define MAX_HELPERS 8

/* What a helper starts with. It has no other descriptor but stderr. */
struct helper_call {
	int socket; /* To the server, whose messages it must not trust. */
	pid_t pid; /* As the server asked: not negative, and otherwise unchecked. */
	const struct config *config;
};

struct helper_spec {
	const char *name; /* Of the process: up to 15 bytes. */
	/* Runs confined, in a child of the supervisor. A failure is logged. */
	int (*run)(const struct helper_call *call, struct error *error);
	/* May be NULL. Runs in the supervisor, and fails where the settings forbid this helper. */
	int (*permit)(const struct config *config, struct error *error);
	/* May be NULL. Runs in the child before confinement, so it must read nothing untrusted. */
	int (*prepare)(const struct helper_call *call, const struct account *account,
	               struct error *error);

	bool stays_root; /* Otherwise it becomes the server's user. */
	uint64_t capabilities; /* CAPABILITY(CAP_...) | ... */
	unsigned permissions; /* enum permission */
	int64_t time_limit;
};

extern const struct helper_spec helper_table[]; /* By enum helper_kind. */

/* Starts zeroed but for the first three fields. */
struct helpers {
	const struct helper_spec *table;
	size_t kinds;
	struct account account;
	struct running_helper {
		pid_t pid; /* 0 for a free slot. */
		int64_t deadline;
		const char *name;
	} running[MAX_HELPERS];
};

/* Checks the request, and starts the helper or writes the refusal to `socket`, which it borrows. */
void helpers_start(struct helpers *helpers, const struct config *config, uint32_t kind,
                   uint32_t pid, int socket);
/* For each child that has ended, with its status from waitpid. */
void helpers_reap(struct helpers *helpers, pid_t pid, int status);
/* Kills the helpers whose deadline has come by `now`. Returns the next deadline, or INT64_MAX. */
int64_t helpers_enforce(struct helpers *helpers, int64_t now);
