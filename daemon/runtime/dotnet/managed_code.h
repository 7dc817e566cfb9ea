/* From an address in a .NET process to the method there, by the runtime's own map of its code. */
#pragma once

#include "runtime/dotnet/dotnet_version.h"
#include "runtime/dotnet/unwind_info.h"

struct managed_code {
	bool is_collectible; /* It may be freed. */
	uint64_t method; /* Its descriptor, or 0 for a stub. */
	uint64_t start, base;
	uint64_t debug_info; /* 0 for precompiled code. */
	uint32_t number; /* For precompiled code: its index among its file's functions. */
	struct runtime_function function; /* Of a method, or of a handler in it. Zeros for none. */
};

/* False if the runtime knows of no code there. */
bool managed_code_find(struct vm_memory *vm, const struct interpreter_layout *layout, uint64_t map,
                       uint64_t at, struct managed_code *ret);
