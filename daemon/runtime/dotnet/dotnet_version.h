/* Which .NET a libcoreclr.so holds, and where its structures have what is read of them. */
#pragma once

#include "runtime/runtime.h"

/* In bytes. The rest has not changed since .NET 8. */
struct dotnet_layout {
	uint64_t table; /* g_dacTable, whose first word leads to the map of all code. */
	uint16_t module_assembly,
		image_layout; /* On the way from a module to its file in memory. */
	uint16_t module_precompiled, precompiled_methods;
} __attribute__((may_alias));

bool dotnet_identify(struct binary *binary, struct interpreter_file *file);
