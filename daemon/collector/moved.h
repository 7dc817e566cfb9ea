/* The lookups behind process/moved_code.h. */
#pragma once

#include "collector/pending_lookup.h"

/* Reads the maps again, if the process may have moved anonymous code over a file's with mremap. */
struct pending_lookup moves_lookup(struct resolver_input *input);
/* Ends that search, for a process that runs anonymous code where it mapped it, as a JIT does. */
void moves_stop_seeking(struct process *process);

/* Compares the code at `at` with the anchor's file, which has to be open. */
struct pending_lookup comparison_lookup(const struct mapping *mapping, struct proc_addr at);
