/*
 * Go's slow path comes every 8 KB, which is too often for a probe in a program that does little but
 * allocate. The probes are then in place for only a part of the time, which stands for the rest.
 */
#pragma once

#include "sample/triggers/heap/heap_types.h"
#include "sample/triggers/probes.h"
#include "sample/triggers/trigger.h"

/* Zeroed, it is of a process without Go's heap. */
struct go_probes {
	struct allocator_file file;
	struct probes placed;
	struct probing_window window;
	int64_t due; /* For the next step; 0 for never. */
	int64_t counted_until; /* Windows have stood for the time up to here. */
	int64_t opened_at, cpu_time; /* When the hits were last 0, and the process's time then. */
	int64_t paid_time, pause; /* How long the last window cost, and the pause after this one. */
	double slowdown, share; /* What the probes last took: of all time, and of its CPU time. */
};

struct go_target {
	const struct trigger *trigger;
	int supervisor_fd;
	uint32_t pid, streams;
	const struct probed_process *entry;
};

/* Takes `file`. */
void go_probes_init(struct go_probes *go, struct allocator_file *file);
void go_probes_deinit(struct go_probes *go, const struct go_target *target, struct probes *spent);
/* Places or removes them. Call it when it is due. 0 or -errno. */
int go_probes_step(struct go_probes *go, const struct go_target *target);
