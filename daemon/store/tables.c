/* Reading and writing the rows of the store's three tables. */
#include <xxhash.h>

#include "base/huge_pages.h"
#include "store/database.h"

#define PARTS_OF "id >= ?1 << ?2 AND id < (?1 + 1) << ?2"

/* The bytes are the statement's last parameter. */
static void insert(struct database *database, const struct sql *sql, const struct buffer *bytes)
{
	AUTO_STATEMENT statement = database_prepare(database, sql);

	if (statement)
		sqlite3_bind_blob64(statement, sqlite3_bind_parameter_count(statement), bytes->data,
		                    bytes->size, SQLITE_STATIC);
	database_next_row(database, statement);
}

int64_t database_get_state(struct database *database, const char *name)
{
	AUTO_FREE char *text = format_text("SELECT value FROM state WHERE name = '%s'", name);

	return database_run(database, SQL(text));
}

void database_set_state(struct database *database, const char *name, int64_t value)
{
	AUTO_FREE char *text = format_text(
		"INSERT INTO state VALUES ('%s', ?1) ON CONFLICT (name) DO UPDATE SET value = ?1",
		name);

	database_run(database, SQL(text, value));
}

/* A bookmark's row is called "bookmark", then a space and its name unless that is empty. */
void database_get_bookmarks(struct database *database, struct bookmarks *bookmarks)
{
	AUTO_STATEMENT row =
		database_prepare(database, SQL("SELECT substr(name, 10), value FROM state WHERE "
	                                       "name || ' ' GLOB 'bookmark *'"));

	while (database_next_row(database, row)) {
		const char *name = (const char *)sqlite3_column_text(row, 0);
		const void *bytes = sqlite3_column_blob(row, 1);
		if (bytes)
			bookmarks_set(bookmarks, name ?: "", bytes, sqlite3_column_bytes(row, 1));
	}
}

void database_set_bookmark(struct database *database, const struct bookmark *bookmark)
{
	AUTO_STATEMENT statement = database_prepare(
		database, SQL("INSERT INTO state VALUES (rtrim('bookmark ' || ?1), ?2) "
	                      "ON CONFLICT (name) DO UPDATE SET value = ?2"));

	if (statement) {
		sqlite3_bind_text(statement, 1, bookmark->name, -1, SQLITE_STATIC);
		sqlite3_bind_blob64(statement, 2, bookmark->bytes.data, bookmark->bytes.size,
		                    SQLITE_STATIC);
	}
	database_next_row(database, statement);
}

struct block_entries database_find_blocks(struct database *database, const struct sql *sql)
{
	AUTO_STATEMENT row = database_prepare(database, sql);
	struct block_entries entries = {0};

	while (database_next_row(database, row)) {
		struct block_key key = {
			.level = sqlite3_column_int64(row, 1),
			.span = {sqlite3_column_int64(row, 2), sqlite3_column_int64(row, 3)},
			.type = sqlite3_column_int64(row, 4),
			.run = sqlite3_column_int64(row, 5),
			.dictionary = sqlite3_column_int64(row, 6),
			.period = sqlite3_column_int64(row, 7),
		};
		VECTOR_PUSH(entries, (struct block_entry){sqlite3_column_int64(row, 0), key});
	}
	return entries;
}

static uint64_t block_entry_checksum(const struct block_entry *entry)
{
	return XXH64(&entry->key, sizeof(entry->key), entry->id);
}

uint64_t block_entries_checksum(const struct block_entries *entries)
{
	uint64_t checksum = 0;

	for (size_t i = 0; i < entries->count; i++)
		checksum += block_entry_checksum(&entries->items[i]);
	return checksum;
}

/* Clears a failure that comes of damage, and gives whether there was one. */
static bool clear_damage(struct database *database)
{
	bool is_damage = database_is_corrupt(database) || database->code == SQLITE_ERROR;

	if (is_damage)
		database->code = 0;
	return is_damage;
}

/* SQLite has no checksums and a damaged index silently omits rows, so the list is checksummed. */
enum listing database_list_blocks(struct database *database, struct block_entries *ret)
{
	uint64_t stored = database_get_state(database, "checksum");

	clear_damage(database);
	*ret = database_find_blocks(database, SQL(SELECT_BLOCKS "INDEXED BY block_keys"));
	bool has_index = !clear_damage(database);
	uint64_t of_index = block_entries_checksum(ret);
	if (has_index && of_index == stored)
		return LISTING_SOUND;

	free(ret->items);
	*ret = database_find_blocks(database, SQL(SELECT_BLOCKS "NOT INDEXED"));
	uint64_t of_table = block_entries_checksum(ret);
	if (clear_damage(database))
		return LISTING_PARTIAL;
	if (has_index && of_index == of_table)
		return LISTING_WITHOUT_CHECKSUM;
	return of_table == stored ? LISTING_BAD_INDEX : LISTING_PARTIAL;
}

DEFINE_CLEANUP(sqlite3_blob *, sqlite3_blob_close)

/* A SELECT would put the bytes in fresh memory first, at a page fault for every 4 KB. */
static bool append_bytes(struct database *database, const char *table, int64_t id,
                         struct buffer *bytes)
{
	AUTO(sqlite3_blob_close) sqlite3_blob *blob = NULL;

	if (database->code)
		return false;

	int code = sqlite3_blob_open(database->handle, "main", table, "bytes", id, 0, &blob);
	if (code == SQLITE_OK) {
		int size = sqlite3_blob_bytes(blob);
		RESERVE_AT_ONCE(bytes->data, bytes->size, bytes->capacity, size + 1);
		code = sqlite3_blob_read(blob, buffer_extend(bytes, size), size, 0);
	}
	/* SQLITE_ERROR means that the row has no blob: only that row is damaged, not the file. */
	if (code != SQLITE_ERROR)
		database_note(database, code);
	return code == SQLITE_OK;
}

bool database_open_block(struct database *database, const struct block_entry *entry,
                         struct buffer *bytes, struct block_reader *reader, bool with_threads)
{
	bytes->size = 0;
	return append_bytes(database, "blocks", entry->id, bytes) &&
	       block_reader_open(reader, &entry->key, cursor_over(bytes->data, bytes->size),
	                         with_threads);
}

void database_add_block(struct database *database, struct block *block)
{
	AUTO_BUFFER struct buffer bytes = {0};
	const struct block_key *key = &block->key;

	block_encode(block, &bytes);
	insert(database,
	       SQL("INSERT INTO blocks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", key->level,
	           key->span.start, key->span.end, key->type, key->run, key->dictionary,
	           key->period),
	       &bytes);
	if (!database->code)
		database->checksum_change += block_entry_checksum(
			&(struct block_entry){sqlite3_last_insert_rowid(database->handle), *key});
}

/* The row may be missing from its table, though the index has it. */
static void change_block(struct database *database, const struct block_entry *entry,
                         const struct sql *sql)
{
	database_run(database, sql);
	if (!database->code && sqlite3_changes(database->handle) == 0)
		database_note(database, SQLITE_CORRUPT);
	database->checksum_change -= block_entry_checksum(entry);
}

void database_delete_block(struct database *database, const struct block_entry *entry)
{
	change_block(database, entry, SQL("DELETE FROM blocks WHERE id = ?1", entry->id));
}

void database_set_block_aside(struct database *database, const struct block_entry *entry)
{
	struct block_entry aside = *entry;

	aside.key.level = LEVEL_DAMAGED;
	change_block(database, entry,
	             SQL("UPDATE blocks SET level = ?1, bytes = NULL WHERE id = ?2", LEVEL_DAMAGED,
	                 entry->id));
	database->checksum_change += block_entry_checksum(&aside);
}

static sqlite3_stmt *select_parts(struct database *database, int64_t id)
{
	return database_prepare(database, SQL("SELECT id FROM parts WHERE " PARTS_OF " ORDER BY id",
	                                      id, PART_BITS));
}

struct dictionary *database_load_dictionary(struct database *database, int64_t id,
                                            enum dictionary_use use, bool *is_whole)
{
	struct dictionary *dictionary = dictionary_create(id);
	AUTO_STATEMENT row = select_parts(database, id);
	AUTO_BUFFER struct buffer part = {0};

	*is_whole = true;
	for (; *is_whole && database_next_row(database, row); part.size = 0)
		*is_whole = append_bytes(database, "parts", sqlite3_column_int64(row, 0), &part) &&
		            dictionary_decode(dictionary, cursor_over(part.data, part.size), use);
	*is_whole &= !database->code;
	return dictionary;
}

void database_read_parts(struct database *database, int64_t id, struct buffer *parts)
{
	AUTO_STATEMENT row = select_parts(database, id);

	while (database_next_row(database, row)) {
		uint64_t size = 0;
		buffer_append(parts, &size, sizeof(size));
		size_t start = parts->size;
		append_bytes(database, "parts", sqlite3_column_int64(row, 0), parts);
		size = parts->size - start;
		memcpy(parts->data + start - sizeof(size), &size, sizeof(size));
	}
}

static void add_part(struct database *database, int64_t dictionary, int64_t number,
                     const struct buffer *bytes)
{
	insert(database, SQL("INSERT INTO parts VALUES (?, ?)", dictionary << PART_BITS | number),
	       bytes);
}

int64_t database_extend_dictionary(struct database *database, struct dictionary *dictionary)
{
	AUTO_BUFFER struct buffer bytes = {0};

	if (!dictionary_has_unsaved(dictionary))
		return 0;
	int64_t number = database_run(
		database, SQL("SELECT max(id) - (?1 << ?2) + 1 FROM parts WHERE " PARTS_OF,
	                      dictionary->id, PART_BITS));
	dictionary_encode_unsaved(dictionary, &bytes);
	add_part(database, dictionary->id, number, &bytes);
	return number + 1;
}

void database_rewrite_dictionary(struct database *database, struct dictionary *dictionary)
{
	AUTO_BUFFER struct buffer bytes = {0};

	dictionary_encode_whole(dictionary, &bytes);
	database_run(database, SQL("DELETE FROM parts WHERE " PARTS_OF, dictionary->id, PART_BITS));
	add_part(database, dictionary->id, 0, &bytes);
}
