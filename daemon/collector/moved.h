/* The lookups behind process/moved_code.h. */
#pragma once

#include "collector/need.h"

/* A look at /proc, if the process may have put anonymous code in a file's place with mremap. */
struct need need_moves(struct subject *subject);
/* For a process that runs anonymous code where it has mapped it, as a JIT does. */
void moves_stop_seeking(struct process *process);

/* Compares the code at `at` with the anchor's file, which has to be open. */
struct need need_comparison(const struct mapping *mapping, struct proc_addr at);
