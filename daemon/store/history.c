#include "store/history.h"

#include <libgen.h>
#include <sys/random.h>
#include <sys/statvfs.h>

#include "base/json.h"
#include "base/log.h"
#include "model/budget.h"
#include "profile/range.h"
#include "store/reader.h"
#include "store/saver.h"

/* Batches may overlap by this much, through rounding and late samples, within one run. */
#define CLOCK_TOLERANCE SECOND

static void history_destroy(struct history *history)
{
	writer_deinit(&history->writer);
	backlog_deinit(&history->backlog);
	store_deinit(&history->store);
	bookmarks_deinit(&history->bookmarks);
	free(history);
}
DEFINE_CLEANUP(struct history *, history_destroy)

static void apply_settings(struct history *history, struct history_settings settings)
{
	AUTO_FREE char *path = copy_text(history->store.path);
	struct statvfs disk;

	settings.max_memory = MIN((size_t)settings.max_memory,
	                          budget_share(SHARE_UNSAVED) / history_memory_parts(&settings));
	/* Use at most half the disk: even an eviction needs free space, for the write-ahead log. */
	if (!history->store.in_memory && statvfs(dirname(path), &disk) == 0 && disk.f_blocks)
		settings.max_size = MIN((uint64_t)settings.max_size,
		                        MAX(disk.f_blocks * disk.f_frsize / 2, MIB));
	history->settings = settings;
}

int history_open(const char *folder, const struct history_settings *settings, struct history **ret,
                 struct error *error)
{
	AUTO(history_destroy) struct history *history = NEW(struct history);

	*history = (struct history){
		.writer = {&history->store, .extent_is_stale = true},
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.wake = PTHREAD_COND_INITIALIZER,
		.settled = PTHREAD_COND_INITIALIZER,
		.last_save = monotonic_now(),
	};
	store_init(&history->store, folder, settings->storage == HISTORY_IN_MEMORY);
	apply_settings(history, *settings);
	history->writer.settings = history->settings;
	TRY(store_load(&history->store, error));
	if (getrandom(&history->serial, sizeof(history->serial), GRND_NONBLOCK) < 0)
		history->serial = (uint64_t)wall_now() << 20 ^ monotonic_now();
	history->store.committed = history->store.attempted = history->serial;

	TRY(saver_start(history, error));
	*ret = TAKE(history);
	return 0;
}

static void unlock_and_wake(struct history *history)
{
	pthread_mutex_unlock(&history->lock);
	pthread_cond_signal(&history->wake);
}

void history_close(struct history *history)
{
	if (!history)
		return;
	pthread_mutex_lock(&history->lock);
	history->is_closing = true;
	unlock_and_wake(history);
	pthread_join(history->thread, NULL);
	history_destroy(history);
}

void history_configure(struct history *history, const struct history_settings *settings)
{
	if ((settings->storage == HISTORY_IN_MEMORY) != history->store.in_memory)
		log_warning("storage in [history] has changed: restart emberd for that to apply");
	pthread_mutex_lock(&history->lock);
	apply_settings(history, *settings);
	unlock_and_wake(history);
}

void history_follow_clock(struct history *history, int64_t (*clock)(void))
{
	pthread_mutex_lock(&history->lock);
	history->clock = clock;
	unlock_and_wake(history);
}

void history_follow_folder(struct history *history, struct history_folder folder)
{
	pthread_rwlock_wrlock(&history->store.file_lock);
	history->store.folder = folder;
	pthread_rwlock_unlock(&history->store.file_lock);
}

static void enqueue(struct history *history, struct batch *batch)
{
	struct backlog *backlog = &history->backlog;

	batch->serial = ++history->serial;
	backlog_push(backlog, batch);
	while (backlog->count > 1 && (int64_t)backlog->size > history->settings.max_memory) {
		const struct batch *oldest = backlog->items[0];
		history->samples_dropped += oldest->samples;
		/* List the span in the manifest, so that answers report a loss and not downtime. */
		if (!oldest->is_names)
			store_expect(&history->store,
			             (struct saved_span){oldest->type, oldest->run, oldest->span});
		backlog_remove(backlog, 0, 1);
	}
}

static void add(struct history *history, const struct profile *batch, uint64_t source)
{
	if (!batch->rows.count && !batch->covered.count)
		return;

	struct batch *copy = batch_of_samples(batch);
	struct span *run_span = &history->run_spans[copy->type];
	pthread_mutex_lock(&history->lock);
	if (batch->covered.count &&
	    batch->covered.items[0].start < run_span->end - CLOCK_TOLERANCE) {
		history->run++;
		memset(history->run_spans, 0, sizeof(history->run_spans));
	}
	*run_span = span_union(*run_span, copy->span);
	copy->run = history->run;
	copy->origins.source = source;
	history->last_batch = monotonic_now();
	enqueue(history, copy);

	bool is_awaited = saver_expects_batches(history);
	pthread_mutex_unlock(&history->lock);
	if (!is_awaited)
		pthread_cond_signal(&history->wake);
}

void history_add(struct history *history, const struct profile *batch)
{
	add(history, batch, 0);
}

void history_add_more(struct history *history, const struct profile *batch, uint32_t epoch)
{
	/*
	 * Each amendment starts a new source, which clears the cache of ids: late names always
	 * change the caller's frames, but may be dropped before they reach the store.
	 */
	add(history, batch, (uint64_t)history->amendments << 33 | (uint64_t)epoch << 1 | 1);
}

void history_amend(struct history *history, const struct profile *names)
{
	struct batch *copy = batch_of_names(names);

	history->amendments++;
	pthread_mutex_lock(&history->lock);
	enqueue(history, copy);
	unlock_and_wake(history);
}

void history_settle(struct history *history)
{
	pthread_mutex_lock(&history->lock);
	uint64_t asked = ++history->settles_asked;
	pthread_cond_signal(&history->wake);
	while (history->settles_done < asked)
		pthread_cond_wait(&history->settled, &history->lock);
	pthread_mutex_unlock(&history->lock);
}

/*
 * If the files were changed from outside, waits for the writer to reopen them, since reading a
 * truncated log index raises SIGBUS.
 */
static void await_sound_files(struct history *history)
{
	if (has_changes(store_find_changes(&history->store)))
		history_settle(history);
}

int history_query(struct history *history, const struct history_query *query, struct profile **ret,
                  struct error *error)
{
	await_sound_files(history);
	pthread_mutex_lock(&history->lock);
	AUTO_BACKLOG struct backlog unsaved = backlog_share(&history->backlog, 0, SIZE_MAX);
	pthread_mutex_unlock(&history->lock);
	return read_history(&history->store, &unsaved, query, ret, error);
}

struct buffer history_get_bookmark(struct history *history, const char *name)
{
	struct buffer copy = {0};

	pthread_mutex_lock(&history->lock);
	const struct bookmark *bookmark = bookmarks_find(&history->bookmarks, name);
	if (bookmark)
		buffer_append(&copy, bookmark->bytes.data, bookmark->bytes.size);
	pthread_mutex_unlock(&history->lock);
	return copy;
}

void history_set_bookmark(struct history *history, const char *name, const struct buffer *bookmark)
{
	pthread_mutex_lock(&history->lock);
	bookmarks_set(&history->bookmarks, name, bookmark->data, bookmark->size);
	history->bookmark_has_moved = true;
	unlock_and_wake(history);
}

struct history_run history_find_run(struct history *history, enum profile_type type, int64_t number)
{
	await_sound_files(history);
	pthread_mutex_lock(&history->lock);
	struct history_run present = {history->run, history->run_spans[type]};
	AUTO_BACKLOG struct backlog unsaved = backlog_share(&history->backlog, 0, SIZE_MAX);
	pthread_mutex_unlock(&history->lock);

	if (number >= present.number)
		return present;

	struct history_run run = read_run(&history->store, &unsaved, type, number);
	run.has_ended = true;
	return run.number && run.number < present.number ? run : present;
}

static void set_time(json_t *status, const char *name, int64_t time)
{
	json_object_set_new(status, name, time ? json_time(time) : json_null());
}

static void describe_contents(const struct history *history, json_t *status)
{
	const struct store_extent *extent = &history->extent;
	struct span span = extent->span;
	double unsaved = 0;

	for (size_t i = 0; i < history->backlog.count; i++) {
		unsaved += history->backlog.items[i]->samples;
		if (!history->backlog.items[i]->is_names)
			extent_widen(&span, history->backlog.items[i]->type,
			             history->backlog.items[i]->span);
	}
	set_time(status, "from", span.start);
	set_time(status, "to", span.end);
	set_time(status, "fine_from", MAX(span.start, extent->fine_since));
	set_time(status, "exact_from", MAX(span.start, extent->exact_since));
	json_set_count(status, "bytes", extent->bytes);
	json_set_count(status, "samples_unsaved", unsaved);
}

json_t *history_status(struct history *history)
{
	const struct history_settings *settings = &history->settings;
	json_t *status =
		json_pack("{s:s}", "storage", history->store.in_memory ? "memory" : "disk");

	pthread_mutex_lock(&history->lock);
	describe_contents(history, status);
	json_set_count(status, "max_bytes",
	               MIN(settings->max_size,
	                   history->store.in_memory ? settings->max_memory : settings->max_size));
	json_set_count(status, "max_age_seconds", (double)settings->max_age / SECOND);
	json_set_count(status, "samples_dropped", history->samples_dropped);
	json_set_count(status, "damaged", history->store.damage_count);
	json_object_set_new(status, "saving", json_boolean(!history->trouble.message[0]));
	json_object_set_new(status, "error",
	                    history->trouble.message[0] ? json_string(history->trouble.message)
	                                                : json_null());
	pthread_mutex_unlock(&history->lock);
	return status;
}
