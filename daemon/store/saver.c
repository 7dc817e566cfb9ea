#include "store/saver.h"

#include <malloc.h>
#include <signal.h>

#include "base/log.h"

/* Unsaved samples are compressed beyond this, and saved in transactions of about this size. */
#define MAX_UNPACKED_SIZE (1 * MIB)
#define NEVER INT64_MAX
/* While no samples come, expiry and roll-up still run this many times per `max_age`. */
#define AGEINGS_PER_MAX_AGE 1000
/* The collector sends a batch at least this often, give or take its timer. */
#define BATCH_PAUSE (4200 * MILLISECOND)

/* The functions down to run_saver are called with the lock held, and release it for their work. */

static void report_outcome(struct history *history, int status)
{
	struct error trouble = {0};

	if (status < 0)
		fail(&trouble, 0,
		     "history cannot be saved (%s): free some space or repair the data folder; new "
		     "samples wait in memory, and saving resumes by itself",
		     history->writer.database.error.message);
	bool has_changed = !trouble.message[0] != !history->trouble.message[0];
	history->trouble = trouble;
	history->extent = history->writer.extent;
	pthread_mutex_unlock(&history->lock);
	if (has_changed && status < 0)
		log_warning("%s", trouble.message);
	else if (has_changed)
		log_info("history is being saved again");
	pthread_mutex_lock(&history->lock);
}

static bool ages_by_clock(const struct history *history)
{
	return history->clock && !span_is_empty(history->extent.span);
}

/* The time since the last save, if there are no new samples to advance the history's clock. */
static struct span unsampled_time(const struct history *history)
{
	if (history->backlog.count > 0 || !ages_by_clock(history))
		return (struct span){0};

	int64_t now = history->clock();
	return (struct span){now - (monotonic_now() - history->last_save), now};
}

/* Most saves leave nothing to tidy, and finding that out costs as much as a small save. */
static bool may_be_untidy(const struct history *history)
{
	const struct history_settings *settings = &history->settings;
	int64_t pause = MIN(MIN(settings->max_age, settings->exact_age) / 100, MINUTE);

	return !history->last_tidy || history->last_save - history->last_tidy >= pause ||
	       history->trouble.message[0] || writer_is_pressed(&history->writer);
}

static int save_backlog(struct history *history)
{
	struct span unsampled = unsampled_time(history);
	uint64_t last = history->serial;
	int status;

	history->last_save = monotonic_now();
	history->writer.settings = history->settings;
	do {
		AUTO_BACKLOG struct backlog batches =
			backlog_share(&history->backlog, 0, MAX_UNPACKED_SIZE);
		bool has_moved = history->bookmark_has_moved;
		AUTO_BOOKMARKS struct bookmarks bookmarks =
			has_moved ? bookmarks_copy(&history->bookmarks) : (struct bookmarks){0};
		history->bookmark_has_moved = false;
		pthread_mutex_unlock(&history->lock);
		status = writer_connect(&history->writer);
		if (status == 0 && !span_is_empty(unsampled))
			writer_advance_time(&history->writer, unsampled);
		if (status == 0)
			status = writer_save(&history->writer, &batches, &bookmarks);
		writer_take_stock(&history->writer);
		pthread_mutex_lock(&history->lock);
		if (status == 0 && batches.count > 0)
			backlog_remove_saved(&history->backlog,
			                     batches.items[batches.count - 1]->serial);
		history->bookmark_has_moved |= status < 0 && has_moved;
		history->extent = history->writer.extent;
		/* If the database file was replaced, the new one may hold higher run numbers. */
		if (history->writer.highest_run > history->run) {
			history->run = history->writer.highest_run + 1;
			memset(history->run_spans, 0, sizeof(history->run_spans));
		}
	} while (status == 0 && history->backlog.count > 0 &&
	         batch_is_saved(history->backlog.items[0], last));
	history->is_untidy = status == 0 && (history->is_untidy || may_be_untidy(history));
	/* Success is reported by tidy(), since upkeep has to work too. */
	if (status < 0)
		report_outcome(history, status);
	return status;
}

static void tidy(struct history *history, bool is_closing)
{
	pthread_mutex_unlock(&history->lock);
	int status = writer_tidy(&history->writer, is_closing);
	if (status <= 0) {
		/* Roll-up takes much memory for a moment, which glibc would keep. */
		if (history->writer.extent_is_stale)
			malloc_trim(0);
		writer_take_stock(&history->writer);
	}
	pthread_mutex_lock(&history->lock);
	history->is_untidy = status > 0;
	history->last_tidy = status == 0 ? monotonic_now() : 0;
	if (status <= 0)
		report_outcome(history, status);
}

static void pack_backlog(struct history *history)
{
	AUTO_BACKLOG struct backlog unpacked = backlog_share(
		&history->backlog, backlog_first_unpacked(&history->backlog), SIZE_MAX);

	pthread_mutex_unlock(&history->lock);
	AUTO_BACKLOG struct backlog packed = backlog_pack(&unpacked);
	pthread_mutex_lock(&history->lock);
	backlog_adopt_packed(&history->backlog, &packed);
}

static int64_t next_ageing(const struct history *history)
{
	const struct history_settings *settings = &history->settings;
	int64_t interval = MIN(MAX(settings->max_age / AGEINGS_PER_MAX_AGE, SECOND), 10 * MINUTE);

	if (!ages_by_clock(history))
		return NEVER;
	return history->last_save + MAX(interval, settings->save_interval);
}

/* The deadline for a save. Until then, a due save waits to include the next batch. */
static int64_t latest_save(const struct history *history)
{
	int64_t interval = history->settings.save_interval;

	return history->last_save + interval + MIN(interval, BATCH_PAUSE);
}

static int64_t next_save(const struct history *history)
{
	int64_t earliest = history->last_save + history->settings.save_interval;

	if (!history->backlog.count && !history->bookmark_has_moved)
		return next_ageing(history);
	/* Saving early is better than dropping. */
	if ((int64_t)history->backlog.size > history->settings.max_memory / 2 &&
	    !history->trouble.message[0])
		return 0;
	return history->last_batch >= earliest ? earliest : latest_save(history);
}

static bool should_pack(const struct history *history)
{
	const int64_t soon = monotonic_now() + 10 * SECOND;

	return history->backlog.unpacked_size >
	               MIN(MAX_UNPACKED_SIZE, (size_t)history->settings.max_memory / 4) &&
	       (history->trouble.message[0] || next_save(history) > soon);
}

static void settle(struct history *history)
{
	uint64_t asked = history->settles_asked;

	history->last_tidy = 0;
	save_backlog(history);
	while (history->is_untidy)
		tidy(history, false);
	history->settles_done = asked;
	pthread_cond_broadcast(&history->settled);
}

bool saver_expects_batches(const struct history *history)
{
	return history->wakes_at <= next_save(history) && !should_pack(history);
}

static void wait_for_work(struct history *history)
{
	int64_t due = next_save(history);

	/* Set a timer even with nothing to save, so that new batches need not wake the thread. */
	if (latest_save(history) > monotonic_now())
		due = MIN(due, latest_save(history));
	history->wakes_at = due;
	if (due == NEVER)
		pthread_cond_wait(&history->wake, &history->lock);
	else
		pthread_cond_clockwait(&history->wake, &history->lock, CLOCK_MONOTONIC,
		                       &(struct timespec){due / SECOND, due % SECOND});
}

static void finish(struct history *history)
{
	int64_t deadline = monotonic_now() + 2 * SECOND;

	history->last_tidy = 0;
	/* The first try may be what finds the damage that the second mends. */
	int status = save_backlog(history);
	if (status < 0)
		status = save_backlog(history);
	if (status < 0 && history->backlog.count > 0)
		log_error("the samples since %s could not be saved, and are lost",
		          format_local_time(history->backlog.items[0]->span.start).text);
	writer_close_dictionary(&history->writer);
	while (history->is_untidy && !history->store.in_memory && monotonic_now() < deadline)
		tidy(history, true);
}

static void *run_saver(void *argument)
{
	struct history *history = argument;

	pthread_mutex_lock(&history->lock);
	while (!history->is_closing) {
		if (history->settles_done != history->settles_asked)
			settle(history);
		else if (next_save(history) <= monotonic_now())
			save_backlog(history);
		else if (history->is_untidy)
			tidy(history, false);
		else if (should_pack(history))
			pack_backlog(history);
		else
			wait_for_work(history);
	}
	finish(history);
	pthread_mutex_unlock(&history->lock);
	return NULL;
}

static void recall_state(struct history *history)
{
	AUTO_DATABASE struct database database = database_for_reading(history->store.path);

	database_get_bookmarks(&database, &history->bookmarks);
	int64_t run = MAX(database_get_state(&database, "run"),
	                  database_run(&database, SQL("SELECT max(run) FROM blocks")));
	history->run = 1 + MAX(run, history->writer.highest_run);
}

int saver_start(struct history *history, struct error *error)
{
	int status = writer_connect(&history->writer);
	sigset_t all;
	sigset_t before;

	writer_take_stock(&history->writer);
	recall_state(history);
	pthread_mutex_lock(&history->lock);
	report_outcome(history, status);
	pthread_mutex_unlock(&history->lock);

	/* Signals belong to the threads of the caller. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int code = pthread_create(&history->thread, NULL, run_saver, history);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (code)
		return fail(error, -code, "cannot start a thread (%s): raise the limit on tasks",
		            strerror(code));
	return 0;
}
