/* Brings the table of processes up to date with what /proc has listed. */
#pragma once

#include "process/procfs.h"

/* Replaces the process's mappings with the listing, but keeps those too new to be in it. */
void maps_listing_install(const struct maps_listing *listing, struct processes *table,
                          struct process *process);

/* Takes from the listing only the memory that has replaced a file's code without a record. */
void maps_listing_find_moves(const struct maps_listing *listing, struct processes *table,
                             struct process *process);
