/* The store's file as a whole: its version, and what is done about damage. */
#include <inttypes.h>

#include "base/log.h"
#include "profile/range.h"
#include "store/database.h"

/* The search for a readable row past a bad page gives up at this distance. */
#define MAX_SALVAGE_STRIDE (INT64_C(1) << 40)

void store_init(struct store *store, const char *folder, bool in_memory)
{
	*store = (struct store){
		.path = in_memory ? format_text("file:/%p?vfs=memdb", (void *)store)
	                          : format_text("%s%s/history.db", *folder == '/' ? "" : "./",
	                                        folder),
		.in_memory = in_memory,
		.file_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
		.damage_lock = PTHREAD_MUTEX_INITIALIZER,
	};
}

void store_deinit(struct store *store)
{
	free(store->path);
}

int store_check_version(struct store *store, struct error *error)
{
	if (store->in_memory)
		return 0;

	AUTO_DATABASE struct database database = database_frozen(store->path);
	int64_t version = database_run(&database, SQL("PRAGMA user_version"));
	if (version <= STORE_VERSION)
		return 0;
	return fail(error, -ENOTSUP,
	            "history.db has format version %" PRId64 ", and this release reads up to %d: "
	            "upgrade Ember, or start with another --data-dir",
	            version, STORE_VERSION);
}

static bool is_news(struct store *store, int64_t mark)
{
	bool is_known = false;

	pthread_mutex_lock(&store->damage_lock);
	for (size_t i = 0; i < store->damage_count; i++)
		is_known |= store->known_damage[i] == mark;
	is_known |= store->damage_count == MAX_KNOWN_DAMAGE;
	if (!is_known)
		store->known_damage[store->damage_count++] = mark;
	pthread_mutex_unlock(&store->damage_lock);
	return !is_known;
}

void store_report_block(struct store *store, const struct block_key *key)
{
	if (is_news(store, key->span.start ^ key->type))
		log_warning("history has a damaged block, so the samples of %s are lost: check the "
		            "disk",
		            format_span(key->span).text);
}

void store_report_dictionary(struct store *store, int64_t id)
{
	store->damaged_dictionary = id;
	if (is_news(store, -id))
		log_warning("history has a damaged dictionary, so some stacks count as lost: check "
		            "the disk");
}

/* Copies the rows after `*last`, up to the first that cannot be read. False if it met one. */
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

	/* A page holds some hundred rows at most, so the steps stay small for that long. */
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

static void remove_files(const char *path, bool only_logs)
{
	static const char *const endings[] = {"-wal", "-shm", "-journal", ""};

	for (size_t i = 0; i < ARRAY_LENGTH(endings) - only_logs; i++) {
		AUTO_FREE char *name = format_text("%s%s", path, endings[i]);
		unlink(name);
	}
}

static int copy_readable(const char *to_path, const char *from_path, int64_t *blocks,
                         struct error *error)
{
	AUTO_DATABASE struct database from = database_for_reading(from_path);
	AUTO_DATABASE struct database to = database_for_writing(to_path);

	/* Without a log the copy needs half the space, and until it is renamed it is only a draft.
	 */
	database_run(&to, SQL("PRAGMA journal_mode = OFF"));
	database_begin(&to);
	if (from.handle) {
		copy_table(&to, &from, "state", "?, ?");
		copy_table(&to, &from, "parts", "?, ?");
		copy_table(&to, &from, "blocks", "?, ?, ?, ?, ?, ?, ?, ?, ?");
	}
	*blocks = database_run(&to, SQL("SELECT count(*) FROM blocks"));
	if (database_end(&to) < 0)
		return fail(error, -EIO, "it is damaged, and mending it failed: %s",
		            to.error.message);
	return 0;
}

int store_salvage(struct store *store, struct error *error)
{
	AUTO_FREE char *draft = format_text("%s.new", store->path);
	AUTO_FREE char *aside = format_text("%s.damaged", store->path);
	int64_t blocks;

	remove_files(draft, false);
	int status = copy_readable(draft, store->path, &blocks, error);
	pthread_rwlock_wrlock(&store->file_lock);
	if (status == 0) {
		if (blocks == 0)
			rename(store->path, aside);
		remove_files(store->path, true);
		if (rename(draft, store->path) < 0)
			status = fail(error, -errno, "it is damaged, and replacing it failed: %m");
	}
	pthread_rwlock_unlock(&store->file_lock);
	remove_files(draft, false);
	TRY(status);
	store->needs_salvage = false;
	is_news(store, INT64_MIN + (int64_t)store->damage_count);
	if (blocks == 0)
		log_warning("history.db was damaged past reading, and is now history.db.damaged; "
		            "history starts afresh: check the disk");
	else
		log_warning("history.db was damaged, and was rebuilt from the %" PRId64
		            " blocks that could be read: check the disk",
		            blocks);
	return 0;
}
