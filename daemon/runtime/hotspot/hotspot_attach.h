/*
 * Asks a JVM to write its perf map. A JVM starts listening only when it gets SIGQUIT. That signal
 * kills a process that does not handle it, so it is sent only once the JVM is known to be ready.
 */
#pragma once

#include "base/error.h"
#include "runtime/launch.h"

/* See `ask_for_map` in runtime.h. */
int hotspot_ask_for_map(uint32_t pid, int64_t seen_at, struct error *error);

/* What /proc and a JVM's counters say about it. Only the counters are parsed as the JVM's user. */
struct hotspot_state {
	bool maps_jvm, maps_launcher;
	bool is_stopped, handles_quit, has_dispatcher;
	char counters_path[256]; /* Empty if it publishes none. */
	struct buffer options;
};

void hotspot_state_read(uint32_t pid, struct hotspot_state *ret);
void hotspot_state_deinit(struct hotspot_state *state);
/* Fails unless SIGQUIT will do nothing but start its listener. `root` is its root folder. */
int hotspot_check_ready(struct hotspot_state *state, int root, struct error *error);
