/*
 * How max_memory is divided. The supervisor sets the ceiling before it forks, and every table that
 * can grow keeps to the smaller of its own limit and its share. Without a ceiling the shares do not
 * apply.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* In percent of what the ceiling leaves after the fixed costs. */
enum share {
	/* The collector's. */
	SHARE_RINGS = 8,
	SHARE_TRIGGER_MAPS = 10,
	SHARE_FILE_PAGES = 8,
	SHARE_COLLECTOR_HEAP = 24,

	/*
	 * Limits within that heap. They are seldom all reached, so they add up to more than the
	 * heap, and collector/pressure.c watches the sum.
	 */
	SHARE_CACHE = 6,
	SHARE_SYMBOL_INDEXES = 12,
	SHARE_ONE_TABLE = 8,
	SHARE_PARKED = 8,
	SHARE_LINK_BACKLOG = 2,
	SHARE_MAPPINGS = 10,
	SHARE_GENERATED_CODE = 4,
	SHARE_HELD_STACKS = 2, /* For each capture of memory in use. */

	/* The server's. It also takes a SHARE_CACHE of its own, to mirror the collector's cache. */
	SHARE_UNSAVED = 6,
	SHARE_CAPTURES = 12,
	SHARE_ANSWERS = 26,
};

#define RAISE_THE_CEILING "raise max_memory in [daemon]"

struct budget_host {
	int cpus;
	bool serves_tcp;
};

size_t budget_least(struct budget_host host);
/* For a host with that much RAM. `cgroup_limit` is SIZE_MAX if there is none. */
size_t budget_default(struct budget_host host, size_t memory, size_t cgroup_limit);
/* The lowest ceiling at which the share is `bytes` or more. */
size_t budget_ceiling_for(struct budget_host host, enum share share, size_t bytes);
/* Call it before any thread starts. `ceiling` is budget_least() or more, or 0 for none. */
void budget_set(struct budget_host host, size_t ceiling);

size_t budget_ceiling(void); /* 0 if there is none. */
size_t budget_share(enum share share);
size_t budget_limit(enum share share, size_t own_limit); /* The smaller of the two. */

/*
 * Each query runs in a memory slot of its own. One slot is large. While that is taken, queries run
 * in small ones, and a query that would have to be downsampled there waits for the large one.
 */
size_t budget_large_slot(void);
size_t budget_small_slots(void); /* How many. A low ceiling has none. */
/* These are for the calling thread. */
void budget_use_small_slot(bool is_small);
bool budget_slot_is_small(void);
size_t budget_answer_slot(void);
