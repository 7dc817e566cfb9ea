/* Rebuilds a damaged database from the rows that can still be read. */
#include "profile/range.h"
#include "store/database.h"

/* The search for a readable row past a bad page gives up at this distance. */
#define MAX_SALVAGE_STRIDE (INT64_C(1) << 40)
#define ALL_FILES (1U << FILE_DATABASE | LOG_FILES)

/* Copies the rows after `*last`. Stops and returns false at the first unreadable row. */
static bool copy_rows(struct database *to, struct database *from, const char *table,
                      const char *insertion, int64_t *last)
{
	AUTO_FREE char *selection = format_text("SELECT rowid, * FROM %s WHERE rowid > ?1", table);

	from->code = 0;
	AUTO_STATEMENT row = database_prepare(from, SQL(selection, *last));
	while (!to->code && database_next_row(from, row) && sqlite3_column_int64(row, 0) > *last) {
		AUTO_STATEMENT copy = database_prepare(to, SQL(insertion));
		for (int i = 1; i <= sqlite3_bind_parameter_count(copy); i++)
			sqlite3_bind_value(copy, i, sqlite3_column_value(row, i));
		database_next_row(to, copy);
		*last = sqlite3_column_int64(row, 0);
	}
	return !from->code;
}

static void copy_table(struct database *to, struct database *from, const char *table,
                       const char *parameters)
{
	AUTO_FREE char *insertion =
		format_text("INSERT OR IGNORE INTO %s VALUES (%s)", table, parameters);
	int64_t last = 0;

	/* Skip bad rows one by one for a page's worth (a few hundred), then in growing strides. */
	for (int64_t misses = 0, stride = 1; stride < MAX_SALVAGE_STRIDE; misses++) {
		int64_t before = last;
		if (copy_rows(to, from, table, insertion, &last) || last > INT64_MAX / 2)
			return;
		if (last != before)
			misses = 0;
		stride = misses < 256 ? 1 : stride + stride / 8 + 1;
		last += stride;
	}
}

/* Mends the block's key. If its row is gone, one without bytes stands for it. */
static void restore_key(struct database *to, const struct block_entry *entry)
{
	const struct block_key *key = &entry->key;

	database_run(to,
	             SQL("INSERT OR REPLACE INTO blocks VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, "
	                 "(SELECT bytes FROM blocks WHERE id = ?1))",
	                 entry->id, key->level, key->span.start, key->span.end, key->type, key->run,
	                 key->dictionary, key->period));
}

static uint64_t checksum_of_keys(struct database *database)
{
	struct block_entries entries = database_find_blocks(database, SQL(SELECT_BLOCKS));
	uint64_t checksum = block_entries_checksum(&entries);

	free(entries.items);
	return checksum;
}

/* Restores the keys that the copy lacks. False if the damaged file cannot list all its blocks. */
static bool complete_keys(struct database *to, struct database *from)
{
	struct block_entries listed;

	from->code = 0;
	bool is_whole = database_list_blocks(from, &listed) != LISTING_PARTIAL && !from->code;
	if (is_whole && checksum_of_keys(to) != block_entries_checksum(&listed))
		for (size_t i = 0; i < listed.count; i++)
			restore_key(to, &listed.items[i]);
	free(listed.items);
	return is_whole;
}

static int copy_readable(const char *to_path, const char *from_path, int64_t newest,
                         int64_t *blocks, struct error *error)
{
	AUTO_DATABASE struct database from = database_for_reading(from_path);
	AUTO_DATABASE struct database to = database_for_writing(to_path);

	/* Without a log the copy needs half the space. Until it is renamed it is only a draft. */
	database_run(&to, SQL("PRAGMA journal_mode = OFF"));
	database_begin(&to);
	if (from.handle) {
		copy_table(&to, &from, "state", "?, ?");
		copy_table(&to, &from, "parts", "?, ?");
		copy_table(&to, &from, "blocks", "?, ?, ?, ?, ?, ?, ?, ?, ?");
	}
	*blocks = database_run(&to, SQL("SELECT count(*) FROM blocks"));
	if (!from.handle || !complete_keys(&to, &from))
		database_set_state(&to, "damaged_before", newest);
	database_set_state(&to, "checksum", checksum_of_keys(&to));
	if (database_end(&to) < 0)
		return fail(error, -EIO, "it is damaged, and mending it failed: %s",
		            to.error.message);
	return 0;
}

/* Without a manifest, anything up to now may have been in the store. */
static int64_t newest_time(struct store *store)
{
	AUTO_MANIFEST struct manifest manifest = store_copy_manifest(store);
	int64_t newest = 0;

	for (size_t i = 0; i < manifest.count; i++)
		newest = MAX(newest, manifest.items[i].span.end);
	return newest ?: wall_now();
}

int store_salvage(struct store *store, struct error *error)
{
	AUTO_FREE char *draft = format_text("%s.new", store->path);
	AUTO_FREE char *aside = format_text("%s.damaged", store->path);
	int64_t blocks;

	store_remove_files(draft, ALL_FILES);
	int status = copy_readable(draft, store->path, newest_time(store), &blocks, error);
	pthread_rwlock_wrlock(&store->file_lock);
	if (status == 0) {
		if (blocks == 0)
			rename(store->path, aside);
		store_remove_files(store->path, LOG_FILES);
		if (rename(draft, store->path) < 0)
			status = fail(error, -errno, "it is damaged, and replacing it failed: %m");
	}
	if (status == 0)
		store->needs_salvage = false;
	pthread_rwlock_unlock(&store->file_lock);
	store_remove_files(draft, ALL_FILES);
	TRY(status);
	store_report_salvage(store, blocks);
	return 0;
}
