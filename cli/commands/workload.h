/* The COMMAND of `capture -- COMMAND`. It is forked first, and runs only once sampling is armed. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

/* A zeroed struct means that there is no command. */
struct workload {
	const char *name;
	pid_t pid; /* 0 once it has been reaped. */
	int gate;
	int status; /* As a shell's $?: the exit status, or 128 plus the signal. */
};

int workload_prepare(struct workload *workload, char **words, bool keeps_stdout,
                     struct error *error);
/* Fails if the command cannot be run. */
int workload_release(struct workload *workload, struct error *error);
/* Reaps the command if it has ended; `wait` blocks until then. Reports a failure on stderr. */
bool workload_has_ended(struct workload *workload, bool wait);
