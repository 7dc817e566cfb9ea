/* The store's files as a whole, and what the saving thread and the queries know about them. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "store/manifest.h"

#define STORE_VERSION 1
#define MAX_KNOWN_DAMAGE 256

enum store_file {
	FILE_DATABASE,
	FILE_LOG,
	FILE_LOG_INDEX,
	FILE_COUNT,
};

#define LOG_FILES (1U << FILE_LOG | 1U << FILE_LOG_INDEX)

struct file_state {
	uint64_t inode; /* 0 if there is no such file. */
	int64_t size;
};

struct store {
	char *path, *manifest_path;
	bool in_memory;
	/* Queries take the read lock; replacing a file or the folder takes the write lock. */
	pthread_rwlock_t file_lock;
	struct history_folder folder; /* Under `file_lock`. */
	atomic_bool needs_salvage;
	_Atomic int64_t damaged_dictionary;
	/* The serials of the last batch that is surely saved, and of the last that may be. */
	_Atomic uint64_t committed, attempted;

	pthread_mutex_t lock; /* Guards the rest. */
	struct manifest manifest;
	struct file_state files[FILE_COUNT]; /* As the writer left them; zero if it is closed. */
	int64_t known_damage[MAX_KNOWN_DAMAGE];
	atomic_size_t damage_count;
};

void store_init(struct store *store, const char *folder, bool in_memory);
void store_deinit(struct store *store);
/* Reads the manifest. -ENOTSUP if a newer release wrote the store. Writes nothing. */
int store_load(struct store *store, struct error *error);

struct manifest store_copy_manifest(struct store *store);
void store_expect(struct store *store, struct saved_span span);
void store_forget(struct store *store, struct saved_span span);
void store_expire(struct store *store, int64_t before);
void store_write_manifest(struct store *store, bool flush);

/*
 * The serial of the last saved batch. `stored` is the database's value, and `committed` is
 * `store->committed` as read before that.
 */
uint64_t store_last_saved(const struct store *store, uint64_t committed, uint64_t stored);

/* The writer calls these when it has connected, after each change, and when it has closed. */
void store_watch_files(struct store *store);
void store_update_sizes(struct store *store);
void store_unwatch_files(struct store *store);

/* What other programs did to the files since the writer's last call. Bits by enum store_file. */
struct file_changes {
	unsigned replaced; /* Or removed. */
	unsigned truncated;
	bool folder_has_moved;
};

struct file_changes store_find_changes(struct store *store);
static inline bool has_changes(struct file_changes changes)
{
	return changes.replaced || changes.truncated || changes.folder_has_moved;
}

/* Deletes files of the database at `path`. `files` has bits by enum store_file. */
void store_remove_files(const char *path, unsigned files);
int64_t store_size_on_disk(const struct store *store);

/* These log and count each piece of damage once. */
void store_report_block(struct store *store, const struct block_key *key);
void store_report_dictionary(struct store *store, int64_t id);
void store_report_missing(struct store *store, struct saved_span missing);
void store_report_salvage(struct store *store, int64_t blocks);

/* In salvage.c. Replaces a damaged database by one with all that can still be read. */
int store_salvage(struct store *store, struct error *error);
