/* The COMMAND of `capture -- COMMAND`. It is forked first, and runs only once sampling is armed. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

/* Zeroed, there is none. */
struct workload {
	const char *name;
	pid_t pid; /* 0 once it has been reaped. */
	int gate;
	int status; /* How it ended, as a shell gives that. */
};

int workload_prepare(struct workload *workload, char **words, bool keeps_stdout,
                     struct error *error);
/* Fails if the command cannot be run. */
int workload_release(struct workload *workload, struct error *error);
/* Reaps it if it has ended, or with `wait` once it has, and reports a failure on stderr. */
bool workload_has_ended(struct workload *workload, bool wait);
