/* The compiler's record of which IL instruction each range of a method's machine code came from.
 */
#pragma once

#include "runtime/dotnet/managed_code.h"

/* For an address in the method. -1 if the record cannot be read. */
int64_t il_offset_at(struct vm_memory *vm, const struct managed_code *code, unsigned version,
                     uint64_t at);
