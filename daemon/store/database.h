/* The SQLite file that indexes blocks and dictionaries and makes each change atomic. */
#pragma once

#include <sqlite3.h>

#include "store/bookmarks.h"
#include "store/store.h"

/* A connection. The first failure sticks: later calls do nothing, and one test covers them all. */
struct database {
	sqlite3 *handle;
	int code;
	struct error error;
	uint64_t checksum_change; /* What this transaction adds to the checksum of the keys. */
};

/* Makes the file and its tables where they are missing. */
struct database database_for_writing(const char *path);
/* Sees the store as it is now, until it is closed. */
struct database database_for_reading(const char *path);
/* Takes the file as it is, without its log and without locks. */
struct database database_frozen(const char *path);
void database_close(struct database *database);
/* Closes without a checkpoint, so the write-ahead log is not copied into the file. */
void database_abandon(struct database *database);
#define AUTO_DATABASE __attribute__((cleanup(database_close)))

void database_note(struct database *database, int code); /* Records the first failure. */
bool database_is_corrupt(const struct database *database);

/* The connection caches statements, so this only resets one. None may outlive the connection. */
DEFINE_CLEANUP(sqlite3_stmt *, sqlite3_reset)
#define AUTO_STATEMENT AUTO(sqlite3_reset) sqlite3_stmt *

/* SQL("... ?1 ... ?2", first, second) is a statement and its whole-number parameters. */
struct sql {
	const char *text;
	int64_t parameters[8];
};
#define SQL(text, ...) (&(struct sql){text, {__VA_ARGS__}})

sqlite3_stmt *database_prepare(struct database *database, const struct sql *sql);
bool database_next_row(struct database *database, sqlite3_stmt *statement);
/* Runs a statement to its end. Gives the first column of its last row, or 0. */
int64_t database_run(struct database *database, const struct sql *sql);
void database_begin(struct database *database);
/* Commits, or rolls back after a failure. */
int database_end(struct database *database);

int64_t database_get_state(struct database *database, const char *name);
void database_set_state(struct database *database, const char *name, int64_t value);
void database_get_bookmarks(struct database *database, struct bookmarks *bookmarks);
void database_set_bookmark(struct database *database, const struct bookmark *bookmark);

/* A block's entry in the index. */
struct block_entry {
	int64_t id;
	struct block_key key;
};

struct block_entries {
	struct block_entry *items;
	size_t count, capacity;
};

#define SELECT_BLOCKS "SELECT id, level, start, stop, type, run, dictionary, period FROM blocks "
/* Blocks that overlap ?1 to ?2. Listing the levels and bounding `start` lets it use the index. */
#define OVERLAPPING \
	"level IN (-1, 0, 1, 2, 3) AND start > ?1 - 3600000000000 AND start < ?2 AND stop > ?1 "

/* `sql` starts with SELECT_BLOCKS. The caller frees the items. */
struct block_entries database_find_blocks(struct database *database, const struct sql *sql);
uint64_t block_entries_checksum(const struct block_entries *entries);

/* How far a list of all blocks can be trusted, by the checksum of the keys. */
enum listing {
	LISTING_SOUND,
	LISTING_WITHOUT_CHECKSUM, /* Index and table agree; the checksum is missing or wrong. */
	LISTING_BAD_INDEX, /* The index is damaged, but the table gave a complete list. */
	LISTING_PARTIAL,
};

/*
 * Damage is reported in the result, not as a failure of the connection. After a real failure the
 * result means nothing. The caller frees the items.
 */
enum listing database_list_blocks(struct database *database, struct block_entries *ret);
/* False if the block is damaged or cannot be read. `bytes` holds it for the reader. */
bool database_open_block(struct database *database, const struct block_entry *entry,
                         struct buffer *bytes, struct block_reader *reader, bool with_threads);
void database_add_block(struct database *database, struct block *block);
void database_delete_block(struct database *database, const struct block_entry *entry);
/* Drops the bytes, and keeps the key so that answers can say what is missing. */
void database_set_block_aside(struct database *database, const struct block_entry *entry);

/* A part's id is its dictionary's, shifted by this, plus its number. */
#define PART_BITS 16

/* All of the dictionary, or what precedes the damage. */
struct dictionary *database_load_dictionary(struct database *database, int64_t id,
                                            enum dictionary_use use, bool *is_whole);
/* Appends a dictionary's parts as they are stored, each after its size in 8 bytes. */
void database_read_parts(struct database *database, int64_t id, struct buffer *parts);
/* Saves the unsaved entries as a new part. Returns the number of parts, or 0 if nothing was new. */
int64_t database_extend_dictionary(struct database *database, struct dictionary *dictionary);
/* Replaces all parts by one, which takes less space. */
void database_rewrite_dictionary(struct database *database, struct dictionary *dictionary);
