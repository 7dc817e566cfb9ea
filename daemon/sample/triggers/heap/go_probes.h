/*
 * Go's slow path comes every 8 KB, which is too often for a probe in a program that does little but
 * allocate. The probes are then in place for only a part of the time. The CPU time of each pause is
 * credited afterwards to the windows on either side, as far as the program ran in them.
 */
#pragma once

#include "ember/feed.h"
#include "sample/triggers/heap/heap_types.h"
#include "sample/triggers/probes.h"
#include "sample/triggers/trigger.h"

struct probed_time {
	int64_t start, end;
	double cpu_time; /* Less what the probes took. */
	double factor;
};

/* Zeroed, it is of a process without Go's heap. */
struct go_probes {
	struct allocator_file file;
	struct probes placed;
	struct probed_time last; /* The window that ended last, until its factor is settled. */
	double unseen_cpu_time; /* Since then. */
	int64_t due; /* For the next step; 0 for never. */
	int64_t opened_at, resume_at;
	int64_t cpu_time; /* Of the process, when its hits were last 0. */
	bool has_paused;
};

struct scalings {
	struct feed_scaling *items;
	size_t count, capacity;
};

struct go_target {
	const struct trigger *trigger;
	int supervisor_fd;
	uint32_t pid, streams;
	const struct probed_process *entry;
	struct scalings *scalings; /* By stream. */
};

/* Takes `file`. */
void go_probes_init(struct go_probes *go, struct allocator_file *file);
void go_probes_deinit(struct go_probes *go, const struct go_target *target, struct probes *spent);
/* Gives the streams all scalings up to now, and ends a pause. For when they change. */
void go_probes_settle(struct go_probes *go, const struct go_target *target);
/* Places or removes them. Call it when it is due. 0 or -errno. */
int go_probes_step(struct go_probes *go, const struct go_target *target);
