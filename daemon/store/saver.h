/* The thread that saves the backlog and tidies the store, and the state that it shares. */
#pragma once

#include "store/writer.h"

struct history {
	struct store store;
	struct writer writer; /* The saving thread's alone. */
	pthread_t thread;
	atomic_uint amendments;

	pthread_mutex_t lock; /* Guards the rest, and is never held over I/O. */
	pthread_cond_t wake, settled;
	struct history_settings settings;
	int64_t (*clock)(void); /* May be NULL. */
	struct backlog backlog;
	uint64_t serial;
	int64_t run;
	struct span run_spans[PROFILE_TYPE_COUNT];
	struct bookmarks bookmarks;
	bool bookmark_has_moved, is_untidy, is_closing;
	uint64_t settles_asked, settles_done;
	int64_t last_save; /* Monotonic; of the last try. */
	int64_t last_batch; /* Monotonic; when samples came. */
	/* Monotonic; when upkeep last finished. 0 forces it after the next save. */
	int64_t last_tidy;
	int64_t wakes_at; /* Monotonic. */
	struct store_extent extent;
	struct error trouble; /* Empty while saving works. */
	double samples_dropped;
};

/* Connects to the store, recalls where the last daemon left off, and starts the thread. */
int saver_start(struct history *history, struct error *error);
/* Whether the thread will wake in time for the backlog without a signal. Hold the lock. */
bool saver_expects_batches(const struct history *history);
