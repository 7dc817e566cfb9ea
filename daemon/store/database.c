#include "store/database.h"

#include <fcntl.h>
#include <libgen.h>

#include "base/text.h"

#define APPLICATION_ID 0x454d4252 /* "EMBR" */
#define BUSY_MILLISECONDS 10000
#define FILE_SYSTEM "ember"
#define WRITE_VERSION_OFFSET 18

static const char *const schema[] = {
	"CREATE TABLE state (name TEXT PRIMARY KEY, value)",
	"CREATE TABLE parts (id INTEGER PRIMARY KEY, bytes BLOB)",
	("CREATE TABLE blocks (id INTEGER PRIMARY KEY, level INTEGER, start INTEGER, stop INTEGER, "
         "type INTEGER, run INTEGER, dictionary INTEGER, period INTEGER, bytes BLOB)"),
	"CREATE INDEX block_keys ON blocks (level, start, stop, type, run, dictionary, period)",
};

static int keep_path(sqlite3_vfs *system, const char *path, int size, char *out)
{
	return snprintf(out, size, "%s", path) < size ? SQLITE_OK : SQLITE_CANTOPEN;
}

/* A VFS that keeps paths relative: the server may lack search permission on the parent folders. */
static void register_file_system(void)
{
	static sqlite3_vfs system;

	system = *sqlite3_vfs_find("unix");
	system.zName = FILE_SYSTEM;
	system.xFullPathname = keep_path;
	sqlite3_vfs_register(&system, false);
}

void database_note(struct database *database, int code)
{
	int number = sqlite3_system_errno(database->handle);

	if (database->code || code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
		return;
	database->code = code & 0xff;
	if (database->code == SQLITE_FULL)
		number = ENOSPC;
	else if (database->code != SQLITE_IOERR && database->code != SQLITE_CANTOPEN)
		number = 0;
	fail(&database->error, 0, "%s",
	     number                              ? strerror(number)
	     : database->code == SQLITE_READONLY ? "it is read-only"
	                                         : sqlite3_errstr(code));
}

/* A path that starts with "file:" is the store in memory. */
static struct database connect_to(const char *path, int flags, const char *parameter)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct database database = {0};
	AUTO_BUFFER struct buffer uri = {0};

	pthread_once(&once, register_file_system);
	if (text_starts_with(path, "file:")) {
		buffer_append(&uri, path, strlen(path));
	} else {
		buffer_append(&uri, "file:", strlen("file:"));
		for (const char *at = path; *at; at++)
			snprintf((char *)buffer_extend(&uri, 3), 4, "%%%02x", (unsigned char)*at);
		buffer_append(&uri, "?vfs=" FILE_SYSTEM, strlen("?vfs=" FILE_SYSTEM));
		buffer_append(&uri, parameter, strlen(parameter));
	}
	database_note(&database,
	              sqlite3_open_v2(buffer_text(&uri), &database.handle,
	                              flags | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, NULL));
	if (database.code)
		return database;
	sqlite3_busy_timeout(database.handle, BUSY_MILLISECONDS);
	/* With this, SQLite reads what it can of a file that was cut short. */
	if (flags == SQLITE_OPEN_READONLY)
		sqlite3_db_config(database.handle, SQLITE_DBCONFIG_WRITABLE_SCHEMA, 1, NULL);
	database_run(&database, SQL("PRAGMA cache_size = -96"));
	database_run(&database, SQL("PRAGMA temp_store = MEMORY"));
	return database;
}

static void create_tables(struct database *database)
{
	AUTO_FREE char *application = format_text("PRAGMA application_id = %d", APPLICATION_ID);
	AUTO_FREE char *version = format_text("PRAGMA user_version = %d", STORE_VERSION);

	database_begin(database);
	for (size_t i = 0; i < ARRAY_LENGTH(schema); i++)
		database_run(database, SQL(schema[i]));
	database_run(database, SQL(application));
	database_run(database, SQL(version));
	database_end(database);
}

/* Compares the schema's text: a damaged definition may still parse, and mean something else. */
static void check_tables(struct database *database)
{
	AUTO_STATEMENT row =
		database_prepare(database, SQL("SELECT sql FROM sqlite_master WHERE sql NOT NULL"));
	unsigned found = 0;

	while (database_next_row(database, row))
		for (size_t i = 0; i < ARRAY_LENGTH(schema); i++)
			found |= text_equal((const char *)sqlite3_column_text(row, 0) ?: "",
			                    schema[i])
			         << i;
	if (database->code == SQLITE_ERROR ||
	    (!database->code && found != (1U << ARRAY_LENGTH(schema)) - 1))
		database->code = SQLITE_CORRUPT;
}

/* Finds why the file cannot be written. SQLite retries read-only, and reports only that error. */
static void explain_refusal(struct database *database, const char *path)
{
	AUTO_FREE char *copy = copy_text(path);

	if (faccessat(AT_FDCWD, dirname(copy), W_OK, AT_EACCESS) < 0)
		fail(&database->error, 0, "%m");
}

/* A flipped bit can make the header say that this SQLite may only read the file. */
static bool has_unknown_write_version(const char *path)
{
	AUTO_DATABASE struct database database = database_frozen(path);
	sqlite3_file *file = NULL;
	uint8_t version = 0;

	/* Closing a descriptor of our own would drop the locks of the other connections. */
	if (!database.handle ||
	    sqlite3_file_control(database.handle, "main", SQLITE_FCNTL_FILE_POINTER, &file) ||
	    !file->pMethods)
		return false;
	file->pMethods->xRead(file, &version, 1, WRITE_VERSION_OFFSET);
	return version > 2;
}

struct database database_for_writing(const char *path)
{
	struct database database = connect_to(path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, "");

	if (!database.code && sqlite3_db_readonly(database.handle, "main"))
		database_note(&database, SQLITE_READONLY);
	if (database_run(&database, SQL("PRAGMA user_version")) > STORE_VERSION) {
		database.code = SQLITE_MISMATCH;
		fail(&database.error, 0, "a newer release of Ember wrote it");
	}
	bool is_new = database_run(&database, SQL("SELECT count(*) FROM sqlite_master")) == 0;
	if (is_new)
		database_run(&database, SQL("PRAGMA auto_vacuum = INCREMENTAL"));
	database_run(&database, SQL("PRAGMA journal_mode = WAL"));
	/* Sync every commit, since people will ask about the seconds before a host crashed. */
	database_run(&database, SQL("PRAGMA synchronous = FULL"));
	database_run(&database, SQL("PRAGMA wal_autocheckpoint = 48"));
	database_run(&database, SQL("PRAGMA journal_size_limit = 262144"));
	database_run(&database, SQL("PRAGMA secure_delete = FAST"));
	if (is_new)
		create_tables(&database);
	check_tables(&database);
	if (database.code == SQLITE_READONLY && has_unknown_write_version(path))
		database.code = SQLITE_CORRUPT;
	if (database.code == SQLITE_CANTOPEN || database.code == SQLITE_READONLY)
		explain_refusal(&database, path);
	return database;
}

struct database database_frozen(const char *path)
{
	return connect_to(path, SQLITE_OPEN_READONLY, "&immutable=1");
}

struct database database_for_reading(const char *path)
{
	struct database database = connect_to(path, SQLITE_OPEN_READONLY, "");

	database_run(&database, SQL("BEGIN"));
	database_run(&database, SQL("PRAGMA user_version"));
	if (!database.code || database.code == SQLITE_BUSY || database_is_corrupt(&database))
		return database;
	/* Even a reader needs the log's files, which a full or read-only folder cannot take. */
	database_close(&database);
	return database_frozen(path);
}

void database_close(struct database *database)
{
	if (!database->handle)
		return;
	for (sqlite3_stmt *kept; (kept = sqlite3_next_stmt(database->handle, NULL));)
		sqlite3_finalize(kept);
	sqlite3_close_v2(TAKE(database->handle));
}

void database_abandon(struct database *database)
{
	if (database->handle)
		sqlite3_db_config(database->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
	database_close(database);
}

bool database_is_corrupt(const struct database *database)
{
	/* Only a damaged index or key makes an insertion collide. */
	return database->code == SQLITE_CORRUPT || database->code == SQLITE_NOTADB ||
	       database->code == SQLITE_CONSTRAINT;
}

/* Parsing a save's statements costs more than running them. */
static sqlite3_stmt *find_statement(struct database *database, const char *text)
{
	sqlite3_stmt *statement = NULL;

	while ((statement = sqlite3_next_stmt(database->handle, statement)))
		if (!sqlite3_stmt_busy(statement) && text_equal(sqlite3_sql(statement), text))
			return statement;
	database_note(database, sqlite3_prepare_v2(database->handle, text, -1, &statement, NULL));
	return statement;
}

sqlite3_stmt *database_prepare(struct database *database, const struct sql *sql)
{
	sqlite3_stmt *statement = database->code ? NULL : find_statement(database, sql->text);
	int count =
		MIN(sqlite3_bind_parameter_count(statement), (int)ARRAY_LENGTH(sql->parameters));
	for (int i = 0; i < count; i++)
		sqlite3_bind_int64(statement, i + 1, sql->parameters[i]);
	return statement;
}

bool database_next_row(struct database *database, sqlite3_stmt *statement)
{
	int code = database->code ? SQLITE_DONE : sqlite3_step(statement);

	database_note(database, code);
	return code == SQLITE_ROW;
}

int64_t database_run(struct database *database, const struct sql *sql)
{
	AUTO_STATEMENT statement = database_prepare(database, sql);
	int64_t value = 0;

	while (database_next_row(database, statement))
		value = sqlite3_column_int64(statement, 0);
	return value;
}

void database_begin(struct database *database)
{
	database_run(database, SQL("BEGIN IMMEDIATE"));
}

int database_end(struct database *database)
{
	if (database->checksum_change)
		database_set_state(database, "checksum",
		                   (uint64_t)database_get_state(database, "checksum") +
		                           database->checksum_change);
	database->checksum_change = 0;
	database_run(database, SQL("COMMIT"));
	if (!database->code)
		return 0;
	if (database->handle)
		sqlite3_exec(database->handle, "ROLLBACK", NULL, NULL, NULL);
	return -EIO;
}
