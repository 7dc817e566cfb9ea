/* Finds the malloc family in the files that a process has mapped. This may block. */
#pragma once

#include "base/uprobe.h"

/*
 * Adds the files that define an allocator, and are not in `seen`, which remembers all that were
 * looked at. The caller closes and frees them. False if the thread has ended.
 */
bool allocators_find(uint32_t tid, struct intern *seen, struct allocator_files *ret);
