/* The diagnostics socket of a .NET process, over which it can be told to start a perf map. */
#pragma once

#include "base/error.h"
#include "runtime/launch.h"

/* See `ask_for_map` in runtime.h. */
int dotnet_ask_for_map(uint32_t pid, int64_t seen_at, struct error *error);
