/*
 * A runtime's slow path can be too frequent for a probe, in a program that does little but
 * allocate. The probes are then in place for only a part of the time, and the pauses are credited
 * to the samples on either side. Progress is in bytes where the runtime counts them, and else in
 * CPU time.
 */
#pragma once

#include "ember/feed.h"
#include "sample/triggers/heap/heap_types.h"
#include "sample/triggers/probes.h"
#include "sample/triggers/trigger.h"

struct probed_time {
	int64_t start, end;
	double progress;
	double factor;
};

/* All zero for a process without a heap of its runtime's own. */
struct windowed_probes {
	struct allocator_file file;
	struct probes placed;
	struct probed_time last; /* The latest window with samples, until its factor is settled. */
	double unseen; /* The progress since then that no sample stands for. Negative if
	                  overcounted. */
	double overspent; /* CPU time past the budget, before the first pause. */
	int64_t due; /* For the next step; 0 for never. */
	int64_t opened_at, resume_at;
	int64_t cpu_time, total_bytes; /* Of the process, when the hit count was last reset. */
	bool has_paused, is_distorted;
};

static inline bool windowed_probes_are_exact(const struct windowed_probes *probes)
{
	return probes->file.total_bytes_at;
}

struct scalings {
	struct feed_scaling *items;
	size_t count, capacity;
};

struct windowed_target {
	const struct trigger *trigger;
	int supervisor_fd;
	uint32_t pid, streams;
	const struct probed_process *entry;
	struct scalings *scalings; /* By stream. */
};

bool has_runtime_heap(const struct allocator_file *file);
/* Takes `file`. */
void windowed_probes_init(struct windowed_probes *probes, struct allocator_file *file);
void windowed_probes_deinit(struct windowed_probes *probes, const struct windowed_target *target,
                            struct probes *spent);
/* Gives the streams all scalings up to now, and ends a pause. Call it when the streams change. */
void windowed_probes_settle(struct windowed_probes *probes, const struct windowed_target *target);
/* Places or removes the probes. Call it at the time `due`. 0 or -errno. */
int windowed_probes_step(struct windowed_probes *probes, const struct windowed_target *target);
