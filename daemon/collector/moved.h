/* The lookups behind process/moved_code.h. */
#pragma once

#include "collector/pending_lookup.h"

/* A look at /proc, if the process may have put anonymous code in a file's place with mremap. */
struct pending_lookup moves_lookup(struct resolver_input *input);
/* For a process that runs anonymous code where it has mapped it, as a JIT does. */
void moves_stop_seeking(struct process *process);

/* Compares the code at `at` with the anchor's file, which has to be open. */
struct pending_lookup comparison_lookup(const struct mapping *mapping, struct proc_addr at);
