#include "store/writer.h"

#include "profile/range.h"

/* Damage to a dictionary takes the stacks of all its blocks, so none serves for longer. */
#define MAX_DICTIONARY_AGE DAY
#define DICTIONARY_BUDGET (4 * MIB)
#define DICTIONARY_BUDGET_PER_CPU (512 * KIB)
#define MAX_DICTIONARY_BUDGET (64 * MIB)
#define MAX_AMENDED_DICTIONARIES 4
/* The write-ahead log and its index, with a margin for a save that overshoots. */
#define LOG_RESERVE ((int64_t)(384 * KIB))
#define LEAP HOUR

void writer_deinit(struct writer *writer)
{
	writer_close_dictionary(writer);
	database_close(&writer->database);
}

void writer_close_dictionary(struct writer *writer)
{
	dictionary_destroy(TAKE(writer->dictionary));
	writer->has_loose_parts = true;
}

int64_t writer_size_limit(const struct writer *writer)
{
	if (writer->store->in_memory)
		return MIN(writer->settings.max_size, writer->settings.max_memory);
	return writer->settings.max_size - LOG_RESERVE;
}

/* No query is open meanwhile, so the next connection rebuilds the log's index from the log. */
static void disconnect(struct writer *writer, struct file_changes changes)
{
	struct store *store = writer->store;

	writer_close_dictionary(writer);
	/* Closing checkpoints the log: right if that was unlinked, wrong after a truncation. */
	if (changes.truncated)
		database_abandon(&writer->database);
	database_close(&writer->database);
	/* The log of the old file would corrupt the one that has taken its place. */
	if (changes.replaced & 1U << FILE_DATABASE)
		store_remove_files(store->path, LOG_FILES & ~changes.replaced);
	store_unwatch_files(store);
}

static int leave_changed_files(struct writer *writer, struct file_changes changes)
{
	struct store *store = writer->store;
	int status = 0;

	pthread_rwlock_wrlock(&store->file_lock);
	disconnect(writer, changes);
	/* Reopening also hands the daemon any files that root has put in the folder. */
	if (store->folder.reopen)
		status = store->folder.reopen(store->folder.context, &writer->database.error);
	if (changes.folder_has_moved || changes.replaced & 1U << FILE_DATABASE)
		store->needs_salvage = false;
	pthread_rwlock_unlock(&store->file_lock);
	return changes.folder_has_moved ? status : 0;
}

/* Adds the store's blocks to the manifest, and reports the listed spans that have no block. */
static void compare_with_manifest(struct writer *writer, const struct block_entries *blocks)
{
	struct store *store = writer->store;
	AUTO_MANIFEST struct manifest missing = store_copy_manifest(store);

	for (size_t i = 0; i < blocks->count; i++) {
		manifest_remove(&missing, saved_span_of(&blocks->items[i].key));
		store_expect(store, saved_span_of(&blocks->items[i].key));
		writer->highest_run = MAX(writer->highest_run, blocks->items[i].key.run);
	}
	for (size_t i = 0; i < missing.count; i++) {
		store_report_missing(store, missing.items[i]);
		writer->highest_run = MAX(writer->highest_run, missing.items[i].run);
	}
	store_write_manifest(store, true);
}

struct block_entries writer_check_index(struct writer *writer)
{
	struct database *database = &writer->database;
	struct block_entries blocks = {0};
	enum listing listing =
		database->code ? LISTING_SOUND : database_list_blocks(database, &blocks);

	if (listing == LISTING_BAD_INDEX || listing == LISTING_PARTIAL)
		database_note(database, SQLITE_CORRUPT);
	if (listing == LISTING_WITHOUT_CHECKSUM)
		database_set_state(database, "checksum", block_entries_checksum(&blocks));
	return blocks;
}

static void open_database(struct writer *writer)
{
	writer->database = database_for_writing(writer->store->path);

	struct block_entries blocks = writer_check_index(writer);
	if (!writer->database.code)
		compare_with_manifest(writer, &blocks);
	free(blocks.items);
}

/* Damage can pass for other trouble: a page number that is too high, for a full disk. */
static bool has_failed_by_damage(struct writer *writer)
{
	struct database *database = &writer->database;

	if (!database->code || database_is_corrupt(database) || writer->has_checked_file)
		return database_is_corrupt(database);
	writer->has_checked_file = true;

	struct database check = {database->handle};
	bool is_sound = database_run(
		&check, SQL("SELECT quick_check = 'ok' FROM pragma_quick_check LIMIT 1"));
	return !is_sound &&
	       (!check.code || check.code == SQLITE_FULL || database_is_corrupt(&check));
}

int writer_connect(struct writer *writer)
{
	struct database *database = &writer->database;
	struct store *store = writer->store;
	struct file_changes changes = store_find_changes(store);

	if (!store->in_memory) {
		if (database->handle && has_failed_by_damage(writer))
			store->needs_salvage = true;
		/* Stay connected on a full disk: readers could not recreate the log's index. */
		if (has_changes(changes) || store->needs_salvage || !database->handle ||
		    database->code == SQLITE_READONLY)
			TRY(leave_changed_files(writer, changes));
	}
	database->code = 0;
	if (database->handle)
		return 0;

	writer->has_loose_parts = writer->extent_is_stale = true;
	if (!store->needs_salvage) {
		open_database(writer);
		store->needs_salvage = database_is_corrupt(database);
	}
	if (store->needs_salvage) {
		database_close(database);
		TRY(store_salvage(store, &database->error));
		open_database(writer);
	}
	if (database->code) {
		database_close(database);
		return -EIO;
	}
	store_watch_files(store);
	if (!writer->newest) {
		writer->ageing_time = database_get_state(database, "ageing_time");
		writer->time_since_leap = database_get_state(database, "time_since_leap");
	}
	return database->code ? -EIO : 0;
}

/* A briefly wrong clock must not expire a week of history, so a jump counts only if it lasts. */
void writer_advance_time(struct writer *writer, struct span span)
{
	if (writer->ageing_time && span.start > writer->ageing_time + LEAP) {
		/* Batches of different types cover the same time. */
		int64_t from = span_holds(span, writer->newest - 1) ? writer->newest : span.start;
		writer->ageing_time += span.end - from;
		writer->time_since_leap = MAX(writer->time_since_leap + span.end - from, 1);
	} else {
		writer->time_since_leap = 0;
	}
	if (!writer->time_since_leap ||
	    writer->time_since_leap >= MIN(LEAP, writer->settings.max_age)) {
		writer->ageing_time = span.end;
		writer->time_since_leap = 0;
	}
	writer->newest = span.end;
}

static void open_dictionary(struct writer *writer, int64_t now)
{
	int64_t highest =
		database_run(&writer->database,
	                     SQL("SELECT max(ifnull((SELECT max(dictionary) FROM blocks), 0), "
	                         "ifnull((SELECT max(id) FROM parts), 0) >> ?1)",
	                         PART_BITS));

	writer->dictionary = dictionary_create(highest + 1);
	writer->dictionary_start = now;
	writer->dictionary_parts = 0;
}

/* Size is limited as it stays in memory, and age as it is deleted only with its last block. */
static bool dictionary_is_spent(const struct writer *writer)
{
	int64_t budget = MIN(DICTIONARY_BUDGET + writer->highest_cpu * DICTIONARY_BUDGET_PER_CPU,
	                     MAX_DICTIONARY_BUDGET);

	return (int64_t)dictionary_memory(writer->dictionary) >
	               MIN(budget, writer_size_limit(writer)) ||
	       llabs(writer->newest - writer->dictionary_start) >
	               MIN(MAX_DICTIONARY_AGE, writer->settings.max_age / 4);
}

static void amend_closed(struct writer *writer, const struct profile *names, struct span span)
{
	struct database *database = &writer->database;
	struct block_entries found = database_find_blocks(
		database, SQL(SELECT_BLOCKS "WHERE " OVERLAPPING "AND dictionary != ?3 "
	                                    "GROUP BY dictionary ORDER BY dictionary DESC LIMIT ?4",
	                      span.start, span.end, writer->dictionary ? writer->dictionary->id : 0,
	                      MAX_AMENDED_DICTIONARIES));

	for (size_t i = 0; i < found.count; i++) {
		bool is_whole;
		AUTO(dictionary_destroy)
		struct dictionary *dictionary = database_load_dictionary(
			database, found.items[i].key.dictionary, USE_CHANGES, &is_whole);
		if (!is_whole)
			continue;
		dictionary_amend(dictionary, names);
		writer->has_loose_parts |= database_extend_dictionary(database, dictionary) > 0;
	}
	free(found.items);
}

static void import_batch(struct writer *writer, const struct batch *batch,
                         struct block_list *blocks)
{
	AUTO(profile_destroy) struct profile *owned = NULL;
	const struct profile *profile = batch_open(batch, &owned);

	if (batch->is_names) {
		if (writer->dictionary)
			dictionary_amend(writer->dictionary, profile);
		amend_closed(writer, profile, batch->span);
		return;
	}
	if (!writer->dictionary)
		open_dictionary(writer, batch->span.start);
	block_list_import(blocks, writer->dictionary, profile, &batch->origins, batch->run);
	for (size_t i = 0; i < profile->covered.count; i++)
		writer_advance_time(writer, profile->covered.items[i]);
	for (uint32_t id = 0; id < profile->label_sets.count; id++)
		writer->highest_cpu =
			MAX(writer->highest_cpu, profile_labels(profile, id)->value[LABEL_CPU]);
}

int writer_save(struct writer *writer, const struct backlog *batches,
                const struct bookmarks *bookmarks)
{
	struct database *database = &writer->database;
	struct store *store = writer->store;
	AUTO_BLOCK_LIST struct block_list blocks = {0};

	database_begin(database);
	/* A commit that reported a failure may have reached the disk all the same. */
	uint64_t last_saved =
		store_last_saved(store, store->committed, database_get_state(database, "serial"));
	if (batches->count > 0)
		store->attempted = batches->items[batches->count - 1]->serial;
	for (size_t i = 0; i < batches->count && !database->code; i++)
		if (!batch_is_saved(batches->items[i], last_saved))
			import_batch(writer, batches->items[i], &blocks);
	if (writer->dictionary)
		writer->dictionary_parts =
			MAX(writer->dictionary_parts,
		            database_extend_dictionary(database, writer->dictionary));
	for (size_t i = 0; i < blocks.count; i++)
		database_add_block(database, &blocks.items[i]);
	if (batches->count > 0)
		database_set_state(database, "serial", store->attempted);
	database_set_state(database, "ageing_time", writer->ageing_time);
	database_set_state(database, "time_since_leap", writer->time_since_leap);
	if (blocks.count > 0)
		database_set_state(database, "run", blocks.items[blocks.count - 1].key.run);
	for (size_t i = 0; i < bookmarks->count; i++)
		database_set_bookmark(database, &bookmarks->items[i]);

	/* After a failure the dictionary has entries that the store lacks. */
	int status = database_end(database);
	store_update_sizes(store);
	if (status == 0 && has_changes(store_find_changes(store)))
		status = fail(&database->error, -EIO, "its files were removed during a save");
	if (writer->dictionary && (status < 0 || dictionary_is_spent(writer)))
		writer_close_dictionary(writer);
	TRY(status);
	if (batches->count > 0)
		store->committed = store->attempted;
	for (size_t i = 0; i < blocks.count; i++) {
		extent_widen(&writer->extent.span, blocks.items[i].key.type,
		             blocks.items[i].key.span);
		store_expect(store, saved_span_of(&blocks.items[i].key));
	}
	if (blocks.count > 0)
		store_write_manifest(store, false);
	return 0;
}

static void survey(struct database *database, struct store_extent *extent)
{
	AUTO_STATEMENT row = database_prepare(
		database, SQL("SELECT min(start), max(stop), max(stop * (level >= ?1)), "
	                      "max(stop * (level >= ?2)) FROM blocks WHERE type != ?3",
	                      LEVEL_FINE, LEVEL_COARSE, PROFILE_RESIDENT));

	if (!database_next_row(database, row))
		return;
	extent->span = (struct span){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1)};
	extent->exact_since = sqlite3_column_int64(row, 2);
	extent->fine_since = sqlite3_column_int64(row, 3);
}

void writer_take_stock(struct writer *writer)
{
	const char *path = writer->store->path;

	if (writer->extent_is_stale) {
		AUTO_DATABASE struct database database = database_for_reading(path);
		survey(&database, &writer->extent);
		writer->extent_is_stale = false;
	}
	if (writer->store->in_memory)
		writer->extent.bytes =
			database_run(&writer->database, SQL("SELECT page_count * page_size FROM "
		                                            "pragma_page_count, pragma_page_size"));
	else
		writer->extent.bytes = store_size_on_disk(writer->store);
}
