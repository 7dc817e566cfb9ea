/* Decodes the dictionary that a query needs next on another thread. */
#pragma once

#include <pthread.h>

#include "store/database.h"

/* A zeroed preload is idle. Its thread points to it, so it must not be moved while that runs. */
struct preload {
	struct dictionary *dictionary; /* NULL when idle. */
	enum dictionary_use use;
	struct buffer parts;
	bool is_whole;
	pthread_t thread;
};

/* Reads the parts on the calling thread, and starts decoding. On failure the preload stays idle. */
void preload_start(struct preload *preload, struct database *database, int64_t id,
                   enum dictionary_use use);
/* Waits, and hands the dictionary over. NULL if the preload was idle or found damage. */
struct dictionary *preload_finish(struct preload *preload);
