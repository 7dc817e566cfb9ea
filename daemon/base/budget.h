/*
 * How max_memory is divided. Each process adopts the budget, and every table that can grow keeps
 * to the smaller of its own limit and its share. Until one is adopted, no share binds.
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

	/* Within that heap. They are seldom full together, so collector/pressure.c watches the sum.
	 */
	SHARE_CACHE = 6,
	SHARE_SYMBOL_INDEXES = 12,
	SHARE_ONE_TABLE = 8,
	SHARE_PARKED = 8,
	SHARE_LINK_BACKLOG = 2,
	SHARE_MAPPINGS = 10,
	SHARE_GENERATED_CODE = 4,

	/* The server's, which also mirrors the collector's cache. */
	SHARE_UNSAVED = 6,
	SHARE_CAPTURES = 12,
	SHARE_ANSWERS = 26,
};

/* A plain value, so that it can cross a socket as it is. A zeroed one sets no limit. */
struct budget {
	size_t ceiling;
	size_t divisible; /* What the shares are shares of. */
	size_t dictionaries; /* What one reader of the history holds besides its answer. */
};

struct budget_host {
	int cpus;
	bool serves_tcp;
};

size_t budget_least(struct budget_host host);
/* The lowest ceiling at which the share is `bytes` or more. */
size_t budget_ceiling_for(struct budget_host host, enum share share, size_t bytes);
/* `ceiling` is budget_least() or more. */
struct budget budget_divide(struct budget_host host, size_t ceiling);

/* For the whole process. Any thread may call these. */
void budget_adopt(struct budget budget);
struct budget budget_in_force(void);
size_t budget_share(enum share share);
size_t budget_limit(enum share share, size_t own_limit); /* The smaller of the two. */
