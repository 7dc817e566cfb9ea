#include "store/store.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/log.h"
#include "profile/range.h"
#include "store/database.h"

static const char *const endings[FILE_COUNT] = {"", "-wal", "-shm"};

void store_init(struct store *store, const char *folder, bool in_memory)
{
	*store = (struct store){
		.path = in_memory ? format_text("file:/%p?vfs=memdb", (void *)store)
	                          : format_text("%s%s/history.db", *folder == '/' ? "" : "./",
	                                        folder),
		.manifest_path = format_text("%s/history.manifest", folder),
		.in_memory = in_memory,
		.file_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
}

void store_deinit(struct store *store)
{
	free(store->path);
	free(store->manifest_path);
	manifest_deinit(&store->manifest);
}

int store_load(struct store *store, struct error *error)
{
	if (store->in_memory)
		return 0;

	AUTO_DATABASE struct database database = database_frozen(store->path);
	int64_t version = database_run(&database, SQL("PRAGMA user_version"));
	int64_t in_manifest = manifest_read(&store->manifest, store->manifest_path);
	if (version <= STORE_VERSION)
		return 0;
	/*
	 * Salvage would rewrite a newer store. So assume a flipped bit only if the manifest has our
	 * version and the database's differs from it in exactly one bit.
	 */
	if (in_manifest == STORE_VERSION && __builtin_popcountll(version ^ STORE_VERSION) == 1) {
		store->needs_salvage = true;
		return 0;
	}
	return fail(error, -ENOTSUP,
	            "history.db has format version %" PRId64 ", and this release reads up to %d: "
	            "upgrade Ember, or start with another --data-dir",
	            version, STORE_VERSION);
}

struct manifest store_copy_manifest(struct store *store)
{
	pthread_mutex_lock(&store->lock);
	struct manifest copy = manifest_copy(&store->manifest);
	pthread_mutex_unlock(&store->lock);
	return copy;
}

void store_expect(struct store *store, struct saved_span span)
{
	pthread_mutex_lock(&store->lock);
	manifest_add(&store->manifest, span);
	pthread_mutex_unlock(&store->lock);
}

void store_forget(struct store *store, struct saved_span span)
{
	pthread_mutex_lock(&store->lock);
	manifest_remove(&store->manifest, span);
	pthread_mutex_unlock(&store->lock);
}

void store_expire(struct store *store, int64_t before)
{
	pthread_mutex_lock(&store->lock);
	manifest_expire(&store->manifest, before);
	pthread_mutex_unlock(&store->lock);
}

void store_write_manifest(struct store *store, bool flush)
{
	if (store->in_memory)
		return;

	AUTO_MANIFEST struct manifest copy = store_copy_manifest(store);
	manifest_write(&copy, store->manifest_path, STORE_VERSION, flush);
}

/* The stored serial may be damaged, so it is trusted only between `committed` and `attempted`. */
uint64_t store_last_saved(const struct store *store, uint64_t committed, uint64_t stored)
{
	return stored - committed <= store->attempted - committed ? stored : committed;
}

static struct file_state state_of(const char *path, const char *ending)
{
	AUTO_FREE char *name = format_text("%s%s", path, ending);
	struct stat status;

	if (stat(name, &status) < 0)
		return (struct file_state){0};
	return (struct file_state){status.st_ino, status.st_size};
}

static void record_files(struct store *store, bool are_new)
{
	for (int file = 0; file < FILE_COUNT && !store->in_memory; file++) {
		struct file_state now = state_of(store->path, endings[file]);
		struct file_state *known = &store->files[file];
		pthread_mutex_lock(&store->lock);
		/* SQLite never shortens the log's index. */
		if (are_new || (known->inode == now.inode &&
		                (file != FILE_LOG_INDEX || now.size > known->size)))
			*known = now;
		pthread_mutex_unlock(&store->lock);
	}
}

void store_watch_files(struct store *store)
{
	record_files(store, true);
}

void store_update_sizes(struct store *store)
{
	record_files(store, false);
}

void store_unwatch_files(struct store *store)
{
	pthread_mutex_lock(&store->lock);
	memset(store->files, 0, sizeof(store->files));
	pthread_mutex_unlock(&store->lock);
}

struct file_changes store_find_changes(struct store *store)
{
	struct file_changes changes = {0};
	struct file_state known[FILE_COUNT];

	pthread_mutex_lock(&store->lock);
	memcpy(known, store->files, sizeof(known));
	pthread_mutex_unlock(&store->lock);
	pthread_rwlock_rdlock(&store->file_lock);
	changes.folder_has_moved =
		store->folder.has_moved && store->folder.has_moved(store->folder.context);
	for (int file = 0; file < FILE_COUNT; file++) {
		if (!known[file].inode)
			continue;
		struct file_state now = state_of(store->path, endings[file]);
		if (now.inode != known[file].inode)
			changes.replaced |= 1U << file;
		else if (now.size < known[file].size)
			changes.truncated |= 1U << file;
	}
	pthread_rwlock_unlock(&store->file_lock);
	return changes;
}

void store_remove_files(const char *path, unsigned files)
{
	for (int file = 0; file < FILE_COUNT; file++) {
		AUTO_FREE char *name = format_text("%s%s", path, endings[file]);
		if (files & 1U << file)
			unlink(name);
	}
}

int64_t store_size_on_disk(const struct store *store)
{
	int64_t size = state_of(store->manifest_path, "").size;

	for (int file = 0; file < FILE_COUNT; file++)
		size += state_of(store->path, endings[file]).size;
	return size;
}

static bool is_news(struct store *store, int64_t mark)
{
	bool is_known = false;

	pthread_mutex_lock(&store->lock);
	for (size_t i = 0; i < store->damage_count; i++)
		is_known |= store->known_damage[i] == mark;
	is_known |= store->damage_count == MAX_KNOWN_DAMAGE;
	if (!is_known)
		store->known_damage[store->damage_count++] = mark;
	pthread_mutex_unlock(&store->lock);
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

void store_report_missing(struct store *store, struct saved_span missing)
{
	if (is_news(store, ~(missing.span.end ^ missing.type)))
		log_warning("history lacks the samples of %s: a file of it was damaged or removed, "
		            "or they could not be saved",
		            format_span(missing.span).text);
}

void store_report_salvage(struct store *store, int64_t blocks)
{
	is_news(store, INT64_MIN + (int64_t)store->damage_count);
	if (blocks == 0)
		log_warning("history.db was damaged past reading, and is now history.db.damaged; "
		            "history starts afresh: check the disk");
	else
		log_warning("history.db was damaged, and was rebuilt from the %" PRId64
		            " blocks that could be read: check the disk",
		            blocks);
}
