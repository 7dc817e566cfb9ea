#include "store/reader.h"

#include "profile/range.h"
#include "store/answer.h"
#include "store/preload.h"

struct reading {
	struct store *store;
	struct database database;
	struct answer answer;
	struct block_reader reader;
	struct buffer bytes;
	struct preload preload;
};

static void reading_deinit(struct reading *reading)
{
	dictionary_destroy(preload_finish(&reading->preload));
	answer_deinit(&reading->answer);
	block_reader_deinit(&reading->reader);
	buffer_deinit(&reading->bytes);
}

/* One bad page must not hide the blocks after it, so a failure is noted and then cleared. */
static void pass_over_failure(struct reading *reading)
{
	struct database *database = &reading->database;

	if (database_is_corrupt(database))
		reading->store->needs_salvage = true;
	/* SQLITE_ERROR: the file is there, but the disk had no room for its tables. */
	if (database->code && database->code != SQLITE_ERROR &&
	    access(reading->store->path, F_OK) == 0) {
		AUTO_FREE char *note =
			format_text("part of history cannot be read: %s", database->error.message);
		profile_add_note(reading->answer.profile, note);
	}
	database->code = 0;
}

/* `entry` is the dictionary's first block; those up to `end` tell which dictionary follows. */
static void load_dictionary(struct reading *reading, const struct block_entry *entry,
                            const struct block_entry *end)
{
	enum dictionary_use use = reading->answer.query.omit_stacks ? USE_LABELS : USE_STACKS;
	int64_t id = entry->key.dictionary;
	bool is_whole = true;

	answer_use(&reading->answer, NULL);

	struct dictionary *dictionary = preload_finish(&reading->preload);
	while (entry < end && entry->key.dictionary == id)
		entry++;
	reading->answer.spans_dictionaries |= entry < end;
	if (entry < end)
		preload_start(&reading->preload, &reading->database, entry->key.dictionary, use);
	if (!dictionary)
		dictionary = database_load_dictionary(&reading->database, id, use, &is_whole);
	answer_use(&reading->answer, dictionary);
	if (!is_whole)
		store_report_dictionary(reading->store, id);
	pass_over_failure(reading);
}

static int read_block(struct reading *reading, const struct block_entry *entry, struct error *error)
{
	if (database_open_block(&reading->database, entry, &reading->bytes, &reading->reader,
	                        reading->answer.query.keep_threads))
		return answer_add(&reading->answer, &reading->reader, error);

	AUTO_FREE char *note = format_text("the samples of %s are damaged, and were left out",
	                                   format_span(entry->key.span).text);
	profile_add_note(reading->answer.profile, note);
	store_report_block(reading->store, &entry->key);
	pass_over_failure(reading);
	return 0;
}

static int read_saved(struct reading *reading, struct backlog *unsaved, struct error *error)
{
	const struct history_query *query = &reading->answer.query;

	backlog_remove_saved(unsaved, database_get_state(&reading->database, "serial"));
	if (database_is_corrupt(&reading->database))
		pass_over_failure(reading);

	struct block_entries found = database_find_blocks(
		&reading->database,
		SQL(SELECT_BLOCKS "WHERE " OVERLAPPING "AND type = ?3 AND ?4 IN (0, run) "
	                          "ORDER BY dictionary, start",
	            query->range.start, query->range.end, query->type, query->run));
	AUTO_FREE struct block_entry *entries = found.items;
	pass_over_failure(reading);
	for (size_t i = 0; i < found.count; i++) {
		if (i == 0 || entries[i].key.dictionary != entries[i - 1].key.dictionary)
			load_dictionary(reading, &entries[i], entries + found.count);
		TRY(read_block(reading, &entries[i], error));
	}
	return 0;
}

static bool concerns(const struct batch *batch, const struct history_query *query)
{
	return !batch->is_names && batch->type == query->type &&
	       (!query->run || batch->run == query->run) &&
	       !span_is_empty(span_intersection(batch->span, query->range));
}

/* It takes the way that saving would, so an answer is the same before and after. */
static int read_batch(struct reading *reading, const struct batch *batch, struct error *error)
{
	AUTO(profile_destroy) struct profile *owned = NULL;
	AUTO_BLOCK_LIST struct block_list blocks = {0};
	struct dictionary *dictionary = dictionary_create(0);

	block_list_import(&blocks, dictionary, batch_open(batch, &owned), batch->run);
	answer_use(&reading->answer, dictionary);
	for (size_t i = 0; i < blocks.count; i++) {
		block_encode(&blocks.items[i], &reading->bytes);
		if (block_reader_open(&reading->reader, &blocks.items[i].key,
		                      cursor_over(reading->bytes.data, reading->bytes.size),
		                      reading->answer.query.keep_threads))
			TRY(answer_add(&reading->answer, &reading->reader, error));
	}
	return 0;
}

int read_history(struct store *store, struct backlog *unsaved, const struct history_query *query,
                 struct profile **ret, struct error *error)
{
	__attribute__((cleanup(reading_deinit))) struct reading reading = {.store = store};

	answer_init(&reading.answer, query);
	pthread_rwlock_rdlock(&store->file_lock);
	reading.database = database_for_reading(store->path);
	int status = read_saved(&reading, unsaved, error);
	database_close(&reading.database);
	pthread_rwlock_unlock(&store->file_lock);
	TRY(status);

	for (size_t i = 0; i < unsaved->count; i++)
		if (concerns(unsaved->items[i], query))
			TRY(read_batch(&reading, unsaved->items[i], error));
	*ret = answer_finish(&reading.answer);
	for (size_t i = 0; i < unsaved->count; i++) {
		AUTO(profile_destroy) struct profile *owned = NULL;
		if (unsaved->items[i]->is_names)
			profile_amend(*ret, batch_open(unsaved->items[i], &owned));
	}
	return 0;
}

static struct history_run first_saved_run(const char *path, enum profile_type type, int64_t number)
{
	AUTO_DATABASE struct database database = database_for_reading(path);
	AUTO_STATEMENT row = database_prepare(
		&database, SQL("SELECT run, min(start), max(stop) FROM blocks WHERE type = ? AND "
	                       "run >= ? GROUP BY run ORDER BY run LIMIT 1",
	                       type, number));

	if (!database_next_row(&database, row))
		return (struct history_run){0};
	return (struct history_run){sqlite3_column_int64(row, 0),
	                            {sqlite3_column_int64(row, 1), sqlite3_column_int64(row, 2)}};
}

struct history_run read_run(struct store *store, const struct backlog *unsaved,
                            enum profile_type type, int64_t number)
{
	pthread_rwlock_rdlock(&store->file_lock);
	struct history_run run = first_saved_run(store->path, type, number);
	pthread_rwlock_unlock(&store->file_lock);

	for (size_t i = 0; i < unsaved->count; i++) {
		const struct batch *batch = unsaved->items[i];
		if (batch->is_names || batch->type != type || batch->run < number)
			continue;
		if (!run.number || batch->run < run.number)
			run = (struct history_run){batch->run};
		if (batch->run == run.number)
			run.span = span_union(run.span, batch->span);
	}
	return run;
}
