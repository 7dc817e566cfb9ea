/*
 * The history is the always-on samples, kept in SQLite as compressed blocks that share
 * dictionaries. One thread saves new samples and rolls old ones up into longer steps, and a query
 * reads both saved and unsaved ones into a profile. Any thread may call any function.
 */
#pragma once

#include <jansson.h>

#include "profile/range.h"
#include "profile/select.h"

enum history_storage {
	HISTORY_ON_DISK,
	HISTORY_IN_MEMORY,
};

struct history_settings {
	int64_t max_age;
	int64_t max_size;
	int64_t max_memory;
	int64_t exact_age, fine_age;
	int64_t save_interval;
	enum history_storage storage; /* Read only at the start. */
};

/* The [history] section of the config. */
extern const struct option_group history_options;

/* With storage = memory, the store and the backlog may each take `max_memory`. */
static inline size_t history_memory_parts(const struct history_settings *settings)
{
	return settings->storage == HISTORY_IN_MEMORY ? 2 : 1;
}

struct history;

/*
 * Fails only for a store that a newer release wrote, or if no thread can be started. Trouble with
 * the disk is no failure here: it shows in the status, and memory serves meanwhile.
 */
int history_open(const char *folder, const struct history_settings *settings, struct history **ret,
                 struct error *error);
void history_close(struct history *history); /* Saves what is unsaved. NULL is fine. */
void history_configure(struct history *history, const struct history_settings *settings);
/* Lets history age by this clock while no samples come. Without one, only samples tell the time. */
void history_follow_clock(struct history *history, int64_t (*clock)(void));

/* How to get a new folder when someone has removed or replaced the one that was opened. */
struct history_folder {
	bool (*has_moved)(void *context);
	/* Makes the history's path lead to a writable folder again. No query runs meanwhile. */
	int (*reopen)(void *context, struct error *error);
	void *context;
};

void history_follow_folder(struct history *history, struct history_folder folder);

/*
 * These two copy what they need and never wait for the disk. `batch` covers the time sampled.
 * Times are kept to the millisecond, and counts and weights as whole numbers.
 */
void history_add(struct history *history, const struct profile *batch);
void history_amend(struct history *history, const struct profile *names);
/*
 * A cheaper history_add for one caller whose dictionary only grows. While `epoch` stays the same,
 * every id must keep its meaning, except for late names that are also passed to history_amend.
 */
void history_add_more(struct history *history, const struct profile *batch, uint32_t epoch);

/* Waits for one try at saving all that is unsaved, and for the roll-up that is then due. */
void history_settle(struct history *history);

struct history_query {
	enum profile_type type;
	struct span range; /* A rolled-up step belongs to the range that holds its middle. */
	const struct selector *selector;
	/* Without times, equal rows are summed, which keeps long ranges small. */
	bool keep_times;
	bool keep_threads; /* Likewise for the tid and cpu labels. */
	bool keep_traces; /* Rows that have trace ids keep them, and are not summed. */
	int64_t step; /* With times: if not 0, they are floored to this. */
	bool sum_addresses; /* Named native frames lose theirs, which leaves far fewer stacks. */
	bool omit_stacks; /* Only lost samples keep one. */
	int64_t run; /* If not 0, only the samples of this run. */
	/* If not 0, only stalls that began before this. A stall's row has the time of its end. */
	int64_t began_before;
	/* If not NULL, receives the sampled spans. They overlap where the clock was set back. */
	struct span_list *passes;
	size_t max_bytes; /* The ceiling on the answer; 0 for the usual one. */
	/* If not NULL, set on -E2BIG to whether max_memory in [daemon] had lowered `max_bytes`. */
	bool *is_short_of_memory;
};

/*
 * May take long. -ERANGE if the selector needs a label that was rolled up, and -E2BIG if the rows
 * with their times pass the ceiling; an answer without times is downsampled, and says so.
 */
int history_query(struct history *history, const struct history_query *query, struct profile **ret,
                  struct error *error);

#define UNLISTED_LABELS_NOTE                                                                    \
	"the history keeps only the labels that history_labels in [sampling] lists: a capture " \
	"has all"

/* How far an exporter has read, in its own encoding. Each is saved with the samples. */
struct buffer history_get_bookmark(struct history *history, const char *name);
void history_set_bookmark(struct history *history, const char *name, const struct buffer *bookmark);

/* A run ends when the daemon stops or the clock is set back. Within one, time only goes forward. */
struct history_run {
	int64_t number;
	struct span span; /* Empty while the present run has no samples. */
	bool has_ended;
};

/* The first run from `number` on that has samples of the type, or else the present one. */
struct history_run history_find_run(struct history *history, enum profile_type type,
                                    int64_t number);

/* A new object: the span and bytes held, and any trouble. */
json_t *history_status(struct history *history);
