/* All changes to the store. One thread owns the writer. Each call is one transaction. */
#pragma once

#include "store/backlog.h"
#include "store/database.h"

/* What the store holds. */
struct store_extent {
	struct span span;
	int64_t exact_since, fine_since; /* Where the coarser levels end; 0 if they are empty. */
	int64_t bytes;
};

/* The `resident` type is left out, since its first step begins before sampling did. */
static inline void extent_widen(struct span *held, enum profile_type type, struct span added)
{
	if (type != PROFILE_RESIDENT)
		*held = span_union(*held, added);
}

struct writer {
	struct store *store;
	struct history_settings settings;
	struct database database; /* Its error explains a call's failure. */

	struct dictionary *dictionary; /* The one that new blocks use, or NULL. */
	int64_t dictionary_start;
	int64_t dictionary_parts;
	uint32_t highest_cpu;
	bool has_loose_parts; /* A closed dictionary may be in more parts than one. */

	int64_t newest; /* The end of the last batch. */
	/* Ages count from here. It is `newest`, but lags after the clock jumps forward. */
	int64_t ageing_time;
	int64_t time_since_leap;
	int64_t highest_run; /* The highest run in the store when it was opened. */

	/* The slow check of the whole file has run since upkeep last finished. */
	bool has_checked_file;
	bool has_evicted; /* In this transaction. */
	struct store_extent extent;
	bool extent_is_stale;
};

void writer_deinit(struct writer *writer);

/* Clears a failure, and opens or repairs the file if needed. Call it before the functions below. */
int writer_connect(struct writer *writer);
/* Lists all blocks, and fails if the index is damaged. The caller frees the items. */
struct block_entries writer_check_index(struct writer *writer);
/* Other bookmarks stay as they were saved. */
int writer_save(struct writer *writer, const struct backlog *batches,
                const struct bookmarks *bookmarks);
/* Advances the clock for ages over `span`, as saving samples does. The next save stores it. */
void writer_advance_time(struct writer *writer, struct span span);
void writer_close_dictionary(struct writer *writer);
/* The most that the tables may take. */
int64_t writer_size_limit(const struct writer *writer);

/* One step of eviction, roll-up or compaction: 1 if it did one, and 0 if none is due. */
int writer_tidy(struct writer *writer, bool is_closing);
/* Whether upkeep may be due for another reason than that time has passed. */
bool writer_is_pressed(const struct writer *writer);
/* Brings `extent` up to date, also when the store can only be read. */
void writer_take_stock(struct writer *writer);
