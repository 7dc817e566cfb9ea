/*
 * A counted loop may have no safepoint, and so no entry that says which inlined method it is in.
 * But the compiler checks its bounds just before it, and the call for a failed check has an entry.
 */
#pragma once

#include "runtime/hotspot/blob.h"

/* The scope of the last check before the loop's `end`, if inlined into `around`; else `around`. */
uint32_t loop_scope(struct vm_memory *vm, const struct hotspot_layout *layout,
                    const struct blob *blob, uint64_t end, uint32_t around);
