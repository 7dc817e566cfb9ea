/* Keeps the store within its limits and quick to read: eviction, roll-up and compaction. */
#include "store/writer.h"

#define MAX_OPEN_PARTS 128
#define MAX_FREE_PAGES 64
#define EVICTED_AT_ONCE 64
/* Samples come a few seconds late. Those that are later still just make one more block. */
#define LATENESS (10 * SECOND)

static int64_t open_dictionary_id(const struct writer *writer)
{
	return writer->dictionary ? writer->dictionary->id : 0;
}

static int64_t size_of_pages(struct database *database, int64_t pages)
{
	return pages * database_run(database, SQL("PRAGMA page_size"));
}

static int64_t bytes_in_use(struct database *database)
{
	int64_t pages = database_run(database, SQL("PRAGMA page_count"));
	int64_t free_pages = database_run(database, SQL("PRAGMA freelist_count"));

	/* Nothing else checks this field of the header, and a wrong one would evict everything. */
	if (free_pages < 0 || free_pages > pages)
		database_note(database, SQLITE_CORRUPT);
	return size_of_pages(database, pages - free_pages);
}

static bool delete_blocks(struct writer *writer, const struct sql *selection)
{
	struct database *database = &writer->database;
	struct block_entries found = database_find_blocks(database, selection);
	AUTO_FREE struct block_entry *entries = found.items;

	for (size_t i = 0; i < found.count; i++) {
		int64_t dictionary = entries[i].key.dictionary;
		struct saved_span evicted = saved_span_of(&entries[i].key);
		/* Also forget the run's earlier spans, whose blocks may have been lost. */
		evicted.span.start = 0;
		store_forget(writer->store, evicted);
		writer->has_evicted = true;
		database_delete_block(database, &entries[i]);
		if (i + 1 < found.count && entries[i + 1].key.dictionary == dictionary)
			continue;
		if (database_run(database, SQL("SELECT 1 FROM blocks WHERE dictionary = ?1 LIMIT 1",
		                               dictionary)))
			continue;
		if (dictionary == open_dictionary_id(writer))
			writer_close_dictionary(writer);
		database_run(database, SQL("DELETE FROM parts WHERE id >= ?1 AND id < ?2",
		                           dictionary << PART_BITS, (dictionary + 1) << PART_BITS));
	}
	return found.count > 0;
}

/* The stored ageing time has no checksum, so it is capped at the latest time this daemon saw. */
static int64_t ageing_time(const struct writer *writer)
{
	return MAX(MIN(writer->ageing_time, writer->newest), 0);
}

static bool evict_by_age(struct writer *writer)
{
	int64_t before = ageing_time(writer) - writer->settings.max_age;

	store_expire(writer->store, before);
	return delete_blocks(writer, SQL(SELECT_BLOCKS "WHERE level IN (-1, 0, 1, 2, 3) AND "
	                                               "start < ?1 AND stop <= ?1 LIMIT ?2",
	                                 before, EVICTED_AT_ONCE));
}

/* Evicts in order of run and then of time, since the clock may have been set back between runs. */
static bool evict_by_size(struct writer *writer)
{
	int evicted = 0;

	while (evicted < EVICTED_AT_ONCE &&
	       bytes_in_use(&writer->database) > writer_size_limit(writer) &&
	       delete_blocks(writer, SQL(SELECT_BLOCKS "ORDER BY run, start LIMIT 1")))
		evicted++;
	return evicted > 0;
}

/* Merges the blocks that share `oldest`'s window on the next level. */
static void merge_window(struct writer *writer, struct block_key oldest)
{
	struct database *database = &writer->database;
	AUTO_BLOCK_READER struct block_reader reader = {0};
	AUTO_BUFFER struct buffer bytes = {0};
	struct block_key key = oldest;
	bool is_empty = true;

	key.level++;
	AUTO_BLOCK struct block merged = block_for_window(key);
	struct block_entries found = database_find_blocks(
		database,
		SQL(SELECT_BLOCKS "WHERE level = ? AND start >= ? AND start < ? AND type = ? AND "
	                          "run = ? AND dictionary = ? AND period = ? ORDER BY start",
	            oldest.level, merged.key.span.start, merged.key.span.end, key.type, key.run,
	            key.dictionary, key.period));
	AUTO_FREE struct block_entry *entries = found.items;

	for (size_t i = 0; i < found.count; i++) {
		if (database_open_block(database, &entries[i], &bytes, &reader,
		                        block_level(&key).is_exact)) {
			block_absorb(&merged, &reader);
			is_empty = false;
			database_delete_block(database, &entries[i]);
		} else if (!database->code) {
			store_report_block(writer->store, &entries[i].key);
			database_set_block_aside(database, &entries[i]);
		}
	}
	/* Finding not even `oldest` means a damaged index, and roll-up would retry for ever. */
	if (!database->code && found.count == 0)
		database->code = SQLITE_CORRUPT;
	if (!is_empty)
		database_add_block(database, &merged);
}

static bool roll_up(struct writer *writer, bool is_closing)
{
	const struct history_settings *settings = &writer->settings;
	const int64_t due_before[] = {
		[LEVEL_FRESH] = is_closing ? INT64_MAX : writer->newest - LATENESS,
		[LEVEL_EXACT] = ageing_time(writer) - settings->exact_age,
		[LEVEL_FINE] = ageing_time(writer) - MAX(settings->exact_age, settings->fine_age),
	};

	for (int level = LEVEL_FRESH; level < (is_closing ? LEVEL_EXACT : LEVEL_COARSE); level++) {
		int64_t window = levels[level + 1].window;
		struct block_entries found = database_find_blocks(
			&writer->database,
			SQL(SELECT_BLOCKS "WHERE level = ? AND start >= 0 AND start < ? "
		                          "ORDER BY start LIMIT 1",
		            level, due_before[level] / window * window));
		AUTO_FREE struct block_entry *oldest = found.items;
		if (oldest) {
			merge_window(writer, oldest->key);
			return true;
		}
	}
	return false;
}

static bool compact_open_dictionary(struct writer *writer)
{
	/* Rewrite it if it has many parts, or if they are damaged: the copy in memory is intact. */
	if (!writer->dictionary ||
	    (atomic_exchange(&writer->store->damaged_dictionary, 0) != writer->dictionary->id &&
	     writer->dictionary_parts < MAX_OPEN_PARTS))
		return false;
	database_rewrite_dictionary(&writer->database, writer->dictionary);
	writer->dictionary_parts = 1;
	return true;
}

static bool compact_closed_dictionary(struct writer *writer)
{
	int64_t id = 0;
	bool is_whole;

	if (writer->has_loose_parts)
		id = database_run(&writer->database,
		                  SQL("SELECT id >> ?1 FROM parts WHERE id % (1 << ?1) > 0 AND "
		                      "id >> ?1 != ?2 LIMIT 1",
		                      PART_BITS, open_dictionary_id(writer)));
	writer->has_loose_parts = id > 0;
	if (id <= 0)
		return false;

	AUTO(dictionary_destroy)
	struct dictionary *dictionary =
		database_load_dictionary(&writer->database, id, USE_STACKS, &is_whole);
	if (!is_whole && !writer->database.code)
		store_report_dictionary(writer->store, id);
	database_rewrite_dictionary(&writer->database, dictionary);
	return true;
}

/* A few free pages are kept, since the next saves would only ask for them again. */
static bool shrink_file(struct writer *writer, bool is_closing)
{
	struct database *database = &writer->database;
	int64_t free_pages = database_run(database, SQL("PRAGMA freelist_count"));
	int64_t size = size_of_pages(database, database_run(database, SQL("PRAGMA page_count")));

	if (free_pages <= (is_closing || size > writer_size_limit(writer) ? 0 : MAX_FREE_PAGES))
		return false;
	database_run(database, SQL("PRAGMA incremental_vacuum(1024)"));
	return database_run(database, SQL("PRAGMA freelist_count")) < free_pages;
}

bool writer_is_pressed(const struct writer *writer)
{
	return writer->extent.bytes > writer_size_limit(writer) || writer->has_loose_parts ||
	       writer->dictionary_parts >= MAX_OPEN_PARTS || writer->store->damaged_dictionary;
}

int writer_tidy(struct writer *writer, bool is_closing)
{
	database_begin(&writer->database);
	/* A damaged key would get a sound block evicted or set aside. */
	free(writer_check_index(writer).items);
	writer->has_evicted = false;
	bool has_changed = evict_by_age(writer) || roll_up(writer, is_closing) ||
	                   compact_open_dictionary(writer) || compact_closed_dictionary(writer) ||
	                   evict_by_size(writer) || shrink_file(writer, is_closing);
	/* Before the commit, so that after a crash the manifest lists nothing that was evicted. */
	if (writer->has_evicted)
		store_write_manifest(writer->store, true);
	int status = database_end(&writer->database);
	store_update_sizes(writer->store);
	TRY(status);
	writer->has_checked_file &= has_changed;
	writer->extent_is_stale |= has_changed;
	return has_changed;
}
