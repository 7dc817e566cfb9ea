/* The JIT's record of which IL instruction each stretch of a method's machine code came from. */
#pragma once

#include "runtime/vm_memory.h"

/* For an offset from the method's start. -1 if the record cannot be read. */
int64_t il_offset_at(struct vm_memory *vm, uint64_t debug_info, unsigned version, uint32_t offset);
