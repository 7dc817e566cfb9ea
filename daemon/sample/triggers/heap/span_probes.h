/*
 * A span fills every 8 KB, which is too often for a probe in a program that does little but
 * allocate. The probes are then in place for only a part of the time. The runtime counts its bytes
 * itself, and those that no sample stands for are credited to the samples on either side.
 */
#pragma once

#include "ember/feed.h"
#include "sample/triggers/heap/heap_types.h"
#include "sample/triggers/probes.h"
#include "sample/triggers/trigger.h"

struct probed_time {
	int64_t start, end;
	double bytes; /* The total weight of the window's samples. */
	double factor;
};

/* All zero for a process without a heap of spans. */
struct span_probes {
	struct allocator_file file;
	struct probes placed;
	struct probed_time last; /* The latest window with samples, until its factor is settled. */
	double unseen_bytes; /* Allocated since then, but not sampled. Negative if overcounted. */
	int64_t due; /* For the next step; 0 for never. */
	int64_t opened_at, resume_at;
	int64_t cpu_time, total_bytes; /* Of the process, when the hit count was last reset. */
	bool has_paused;
};

struct scalings {
	struct feed_scaling *items;
	size_t count, capacity;
};

struct span_target {
	const struct trigger *trigger;
	int supervisor_fd;
	uint32_t pid, streams;
	const struct probed_process *entry;
	struct scalings *scalings; /* By stream. */
};

/* Takes `file`. */
void span_probes_init(struct span_probes *probes, struct allocator_file *file);
void span_probes_deinit(struct span_probes *probes, const struct span_target *target,
                        struct probes *spent);
/* Gives the streams all scalings up to now, and ends a pause. Call it when the streams change. */
void span_probes_settle(struct span_probes *probes, const struct span_target *target);
/* Places or removes the probes. Call it at the time `due`. 0 or -errno. */
int span_probes_step(struct span_probes *probes, const struct span_target *target);
