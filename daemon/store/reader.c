#include "store/reader.h"

#include "profile/range.h"
#include "store/answer.h"
#include "store/preload.h"

#define MAX_MISSING_LISTED 4
#define ARE_MISSING " are missing: history was damaged or removed, or could not be saved"

struct reading {
	struct store *store;
	/* This and `committed` are copied from the store before the database is opened. */
	struct manifest expected;
	uint64_t committed;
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
	manifest_deinit(&reading->expected);
}

static void note_damage(struct reading *reading, char *note)
{
	profile_add_note(reading->answer.profile, note);
	reading->answer.profile->info.is_damaged = true;
	free(note);
}

/* One bad page must not hide the blocks after it, so a failure is noted and then cleared. */
static void pass_over_failure(struct reading *reading)
{
	struct database *database = &reading->database;

	if (database_is_corrupt(database))
		reading->store->needs_salvage = true;
	if (database->code)
		note_damage(reading, format_text("part of history is damaged or cannot be read: %s",
		                                 database->error.message));
	database->code = 0;
}

/*
 * Switches the answer to the dictionary of the block `entry`. Also starts preloading the next
 * dictionary that the blocks from `entry` to `end` use.
 */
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
	                        answer_needs_threads(&reading->answer)))
		return answer_add(&reading->answer, &reading->reader, error);

	note_damage(reading, format_text("the samples of %s are damaged, and were left out",
	                                 format_span(entry->key.span).text));
	store_report_block(reading->store, &entry->key);
	pass_over_failure(reading);
	return 0;
}

static bool is_asked_for(const struct history_query *query, struct saved_span saved)
{
	return saved.type == query->type && (!query->run || saved.run == query->run) &&
	       !span_is_empty(span_intersection(saved.span, query->range));
}

static int compare_entries(const void *left, const void *right)
{
	const struct block_entry *one = left;
	const struct block_entry *other = right;

	return COMPARE(one->key.dictionary, other->key.dictionary)
	               ?: COMPARE(one->key.span.start, other->key.span.start)
	                          ?: COMPARE(one->id, other->id);
}

static struct block_entries find_blocks(struct reading *reading)
{
	const struct history_query *query = &reading->answer.query;
	struct database *database = &reading->database;
	struct block_entries found;
	size_t kept = 0;
	enum listing listing = database_list_blocks(database, &found);

	if (!database->code && (listing == LISTING_BAD_INDEX || listing == LISTING_PARTIAL))
		reading->store->needs_salvage = true;
	if (!database->code && listing == LISTING_PARTIAL)
		note_damage(reading, copy_text("history is damaged, so samples may be missing"));

	int64_t damaged_before = database_get_state(database, "damaged_before");
	pass_over_failure(reading);
	if (query->range.start < damaged_before)
		note_damage(
			reading,
			format_text("history was damaged, so samples from before %s may be missing",
		                    format_local_time(damaged_before).text));
	for (size_t i = 0; i < found.count; i++)
		if (is_asked_for(query, saved_span_of(&found.items[i].key)))
			found.items[kept++] = found.items[i];
	found.count = kept;
	sort_array(found.items, found.count, sizeof(*found.items), compare_entries);
	return found;
}

/*
 * Notes the spans that the manifest lists but no block covers. A save enters the manifest after its
 * commit, and an eviction leaves it before. So only spans that were listed both before and after
 * the database was opened count as missing.
 */
static void note_missing(struct reading *reading, const struct block_entries *found)
{
	const struct history_query *query = &reading->answer.query;
	AUTO_MANIFEST struct manifest missing = store_copy_manifest(reading->store);
	AUTO_MANIFEST struct manifest newer = manifest_copy(&missing);
	struct span rest = {0};
	size_t listed = 0;

	for (size_t i = 0; i < reading->expected.count; i++)
		manifest_remove(&newer, reading->expected.items[i]);
	for (size_t i = 0; i < newer.count; i++)
		manifest_remove(&missing, newer.items[i]);
	for (size_t i = 0; i < found->count; i++)
		manifest_remove(&missing, saved_span_of(&found->items[i].key));
	for (size_t i = 0; i < missing.count; i++) {
		struct span span = span_intersection(missing.items[i].span, query->range);
		if (!is_asked_for(query, missing.items[i]))
			continue;
		if (listed++ >= MAX_MISSING_LISTED)
			rest = span_union(rest, span);
		else
			note_damage(reading, format_text("the samples of %s" ARE_MISSING,
			                                 format_span(span).text));
	}
	if (!span_is_empty(rest))
		note_damage(reading,
		            format_text("more samples of %s" ARE_MISSING, format_span(rest).text));
}

/* A full or read-only disk may have kept the file, or its tables, from being made. */
static bool has_tables(struct reading *reading)
{
	struct database *database = &reading->database;

	if (database->code == SQLITE_CANTOPEN && access(reading->store->path, F_OK) < 0)
		return false;
	return database_run(database, SQL("SELECT count(*) FROM sqlite_master")) || database->code;
}

static int read_saved(struct reading *reading, struct backlog *unsaved, struct error *error)
{
	bool is_there = has_tables(reading);
	uint64_t serial = database_get_state(&reading->database, "serial");

	backlog_remove_saved(unsaved, store_last_saved(reading->store, reading->committed, serial));

	struct block_entries found = is_there ? find_blocks(reading) : (struct block_entries){0};
	AUTO_FREE struct block_entry *entries = found.items;
	note_missing(reading, &found);
	for (size_t i = 0; i < found.count; i++) {
		if (i == 0 || entries[i].key.dictionary != entries[i - 1].key.dictionary)
			load_dictionary(reading, &entries[i], entries + found.count);
		TRY(read_block(reading, &entries[i], error));
	}
	return 0;
}

static bool concerns(const struct batch *batch, const struct history_query *query)
{
	return !batch->is_names &&
	       is_asked_for(query, (struct saved_span){batch->type, batch->run, batch->span});
}

/* Encodes and decodes an unsaved batch as a save would, so saving it does not change the answer. */
static int read_batch(struct reading *reading, const struct batch *batch, struct error *error)
{
	AUTO(profile_destroy) struct profile *owned = NULL;
	AUTO_BLOCK_LIST struct block_list blocks = {0};
	struct dictionary *dictionary = dictionary_create(0);

	block_list_import(&blocks, dictionary, batch_open(batch, &owned), NULL, batch->run);
	answer_use(&reading->answer, dictionary);
	for (size_t i = 0; i < blocks.count; i++) {
		block_encode(&blocks.items[i], &reading->bytes);
		if (block_reader_open(&reading->reader, &blocks.items[i].key,
		                      cursor_over(reading->bytes.data, reading->bytes.size),
		                      answer_needs_threads(&reading->answer)))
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
	reading.expected = store_copy_manifest(store);
	reading.committed = store->committed;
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
