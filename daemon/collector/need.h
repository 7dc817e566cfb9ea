/*
 * What a sample has to wait for. Tallying never blocks: it stops at the first thing that is
 * missing, a worker fetches that, and tallying starts over.
 */
#pragma once

#include "collector/state.h"
#include "process/maps_listing.h"

/* A sample with its process as that was at the time. `process` is NULL if it has none. */
struct subject {
	struct raw_sample sample;
	struct process *process;
	struct space *space;
	struct buffer python; /* Frames that were read for it later. Only a parked one has any. */
	bool names_asked, code_asked;
};

struct need {
	/* Prepares a job, has the pool run it unlocked, and applies the result. NULL for none. */
	void (*fulfil)(struct collector *collector, struct subject *subject,
	               const struct need *need);
	bool *busy; /* Set meanwhile: each process, file and image has one worker at a time. */
	struct image *image; /* If it is not NULL, it is kept alive meanwhile. */
	struct mapping mapping;
	struct proc_addr at;
	bool checks_call;
	bool avoids_paths; /* Set when it runs, if a folder may have stalled. */
};

struct need need_names(const struct subject *subject);
struct need need_cgroup(const struct subject *subject);
struct need need_maps(const struct subject *subject);
struct need need_file(const struct mapping *mapping);
struct need need_site(const struct mapping *mapping, struct proc_addr at, bool checks_call);
struct need need_kernel_symbols(struct collector *collector);

/* For a lookup. The listing has to be freed even if this fails. */
bool read_maps_listing(struct collector *collector, const struct subject *subject,
                       struct maps_listing *ret);
