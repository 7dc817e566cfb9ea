/* Finds the malloc family in the files that a process has mapped. This may block. */
#pragma once

#include "model/uprobe.h"

/*
 * Both functions add to `ret` only what the search has not yet seen, and the caller closes and
 * frees it. `find` looks at every file, and is false if the thread has ended. `follow` finds the
 * exits (returns and tail calls) of the code at the target of a jump.
 */
extern const struct allocator_finder allocator_finder;
