/*
 * What a sample has to wait for. The resolver never blocks: it stops at the first thing that is
 * missing, a worker looks that up, and the sample is resolved again from the start.
 */
#pragma once

#include "collector/state.h"
#include "process/maps_listing.h"
#include "unwind/unwind.h"

/* A sample with its process as that was at the time. `process` is NULL if it has none. */
struct resolver_input {
	struct raw_sample sample;
	struct process *process;
	struct space *space;
	struct buffer snapshot; /* Taken after the sample. Only a parked sample has one. */
	struct buffer labels; /* Likewise. */
	bool labels_asked;
	uint32_t runtimes_asked; /* A bit for each runtime whose functions have been looked up. */
	bool names_asked;
	/* The previous frame's mapping, which usually holds the next too. resolve() resets it. */
	struct last_code {
		uint64_t start, size, offset;
		uint32_t image;
	} last_code;
};

struct pending_lookup {
	/* Prepares a job, has the pool run it unlocked, and applies the result. NULL for none. */
	void (*perform)(struct collector *collector, struct resolver_input *input,
	                const struct pending_lookup *pending);
	bool *busy; /* Set meanwhile: each process, file and image has one worker at a time. */
	struct image *image; /* If it is not NULL, it is kept alive meanwhile. */
	struct mapping mapping;
	struct proc_addr at;
	bool checks_call;
	bool avoids_paths; /* Set when it runs, if a folder may have stalled. */
	uint8_t runtime; /* The one that the mapping's file is known to hold, or 0. */
	struct walk_frame frame;
};

struct pending_lookup names_lookup(const struct resolver_input *input);
struct pending_lookup cgroup_lookup(const struct resolver_input *input);
struct pending_lookup maps_lookup(const struct resolver_input *input);
/* Whether the file has to be opened or checked, by file_lookup(), before it is used. */
bool file_is_unchecked(const struct mapping *mapping, int64_t time);
struct pending_lookup file_lookup(const struct mapping *mapping);
struct pending_lookup address_lookup(const struct mapping *mapping, struct proc_addr at,
                                     bool checks_call);
struct pending_lookup kernel_symbols_lookup(struct collector *collector);

struct lineage lineage_of(const struct collector *collector, const struct resolver_input *input);
/* Call it inside a lookup. The listing has to be freed even if this fails. */
bool read_maps_listing(struct collector *collector, const struct resolver_input *input,
                       struct maps_listing *ret);
