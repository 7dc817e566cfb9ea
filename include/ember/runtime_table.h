/*
 * Every runtime that Ember knows. A line NAME stands for NAME_runtime in daemon/runtime/, and one
 * WITH_BPF also for NAME/NAME.bpf.h there. Profiles store a line's number: add new ones at the end.
 */
#pragma once

/* clang-format off */
#define RUNTIMES(PLAIN, WITH_BPF) \
	WITH_BPF(node) \
	WITH_BPF(python) \
	PLAIN(hotspot) \
	WITH_BPF(perl) \
	WITH_BPF(ruby) \
	WITH_BPF(php) \
	PLAIN(lua) \
	PLAIN(luajit) \
	WITH_BPF(erlang) \
	PLAIN(dotnet) \
	PLAIN(python2) \
	PLAIN(pypy) \
	PLAIN(tcl) \
	/* The end. */

/* Runtimes that are compiled into their programs. NAME stands for NAME_native_runtime. */
#define NATIVE_RUNTIMES(X) X(go)

/* The options of a capture that have a runtime's processes write their perf maps. */
#define PERF_MAP_OPTIONS(X) \
	X(hotspot, "jvm-perfmap", "ask JVMs of unknown versions to write their maps"), \
	X(dotnet, "dotnet-perfmap", "have .NET processes of unknown versions start their maps")
/* The runtimes that are asked for their perf maps at each jvm_perfmap_interval. */
#define RUNTIMES_ASKED_PERIODICALLY (0 RUNTIME_BIT(hotspot))

#define RUNTIME_NUMBER(name) RUNTIME_##name,
#define RUNTIME_BIT(name) | 1U << RUNTIME_##name
#define RUNTIME_LEFT_OUT(name)
#define RUNTIMES_WITH_BPF (0 RUNTIMES(RUNTIME_LEFT_OUT, RUNTIME_BIT))
/* Any other walk is loaded once a process needs it, whose first samples then lack frames. */
#define RUNTIMES_ALWAYS_LOADED (0 RUNTIME_BIT(node) RUNTIME_BIT(python))

enum {
	RUNTIME_NONE,
	RUNTIMES(RUNTIME_NUMBER, RUNTIME_NUMBER)
	RUNTIME_COUNT
};
/* clang-format on */
