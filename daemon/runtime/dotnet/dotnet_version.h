/* Which .NET a libcoreclr.so holds, and the offsets of the fields that Ember reads. */
#pragma once

#include "runtime/runtime.h"

/* Offsets in bytes. All other offsets are constants, unchanged since .NET 8. */
struct dotnet_layout {
	uint64_t table; /* g_dacTable, whose first word leads to the map of all code. */
	/* Offsets of the pointers that lead from a module to its file in memory. */
	uint16_t module_assembly, image_layout;
	uint16_t module_precompiled, precompiled_methods;
} __attribute__((may_alias));

bool dotnet_identify(struct binary *binary, struct interpreter_file *file);
