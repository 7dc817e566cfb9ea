/* Checks the unwinder against the calls and returns that a traced program really makes. */
#pragma once

#include "snapshot.h"

/* Unwinds at each instruction up to the exit. None may be wrong; returns the share that is cut. */
double step_through(struct tracee *tracee);
/* Takes `stacks signalled` into its signal handler, and gives the folded stack there. */
const char *step_into_handler(struct tracee *tracee);
