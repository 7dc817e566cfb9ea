/* The processes whose allocators are probed, and followed through forks, execs and exits. */
#pragma once

#include "sample/triggers/heap/heap_types.h"
#include "sample/triggers/heap/windowed_probes.h"
#include "sample/triggers/probes.h"
#include "sample/triggers/trigger.h"

/* What each stream has missed, or could not do. */
struct heap_shortfall {
	int error; /* The error of the first probe that failed. */
	bool has_probes, was_late;
	bool lacks_exits; /* Some calls may have returned where there was no probe. */
	bool has_stalled_files;
	bool has_runtime_heap;
	bool has_paused; /* The probes were in place for only a part of the time. */
	bool is_estimate; /* And the runtime has no count of what they missed. */
	int64_t growth; /* Of its processes, in resident bytes. */
};

/* Starts zeroed but for the first three fields. One thread at a time may use it. */
struct heap_targets {
	const struct trigger *trigger;
	struct prober prober;
	bool tracks_blocks;
	VECTOR(struct heap_target *) all;
	struct probes spent;
	uint32_t last_serial;
	uint32_t malloc_streams; /* Those with --malloc. */
	struct heap_shortfall shortfalls[SHARED_STREAMS];
	struct scalings scalings[SHARED_STREAMS];
};

/* Probes the process that a thread belongs to. Passes over one that does not exist. */
void heap_targets_add(struct heap_targets *targets, uint32_t tid, int stream);
void heap_targets_leave(struct heap_targets *targets, int stream);
void heap_targets_notice(struct heap_targets *targets, const struct heap_notice *notice);
/* For `inuse`: see heap_records_reader. Gives the highest `state` among the stream's processes. */
struct heap_records heap_targets_read_records(struct heap_targets *targets, int stream,
                                              const struct trigger_sink *sink);
/* Brings a stream's `growth` and scalings up to now. */
void heap_targets_measure(struct heap_targets *targets, int stream);
/* Searches the processes that are due for new allocators. Gives the next due time, or INT64_MAX. */
int64_t heap_targets_look(struct heap_targets *targets);
