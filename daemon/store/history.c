#include "store/history.h"

#include <malloc.h>
#include <signal.h>
#include <sys/random.h>

#include "base/log.h"
#include "profile/range.h"
#include "store/reader.h"
#include "store/writer.h"

/* Unsaved samples are compressed beyond this, and saved in transactions of about this size. */
#define MAX_UNPACKED_SIZE (1 * MIB)
/* Batches may overlap by this much, through rounding and late samples, within one run. */
#define CLOCK_TOLERANCE SECOND
#define NEVER INT64_MAX

#define FIELD(kind, member) .type = &(kind), .offset = offsetof(struct history_settings, member)

static const char *const storage_names[] = {"disk", "memory", NULL};

const struct option_group history_options = {
	"history",
	(const struct option_spec[]){
		{"max_age", .argument = "DURATION", .help = "how long samples are kept",
                 .initial = "7d", FIELD(option_duration, max_age), .min = SECOND},
		{"max_size", .argument = "SIZE",
                 .help = "the most that history may take; wins over age", .initial = "1G",
                 FIELD(option_size, max_size), .min = MIB},
		{"exact_age", .argument = "DURATION",
                 .help = "how long samples keep their millisecond, thread id and CPU",
                 .initial = "2h", FIELD(option_duration, exact_age), .min = SECOND},
		{"fine_age", .argument = "DURATION",
                 .help = "how long times are kept to 10 s, before that becomes 5 minutes",
                 .initial = "2d", FIELD(option_duration, fine_age), .min = SECOND},
		{"save_interval", .argument = "DURATION", .help = "how often new samples are saved",
                 .initial = "5s", FIELD(option_duration, save_interval), .min = 10 * MILLISECOND,
                 .max = DAY},
		{"storage", .argument = "disk|memory", .help = "where history is kept",
                 .initial = "disk", FIELD(option_choice, storage), .choices = storage_names},
		{"max_memory", .argument = "SIZE",
                 .help = "the most that unsaved samples, or history in memory, may take",
                 .initial = "16M", FIELD(option_size, max_memory), .min = MIB, .max = 512 * MIB},
		{0},
	},
};

struct history {
	struct store store;
	struct writer writer; /* The saving thread's alone. */
	pthread_t thread;

	pthread_mutex_t lock; /* Guards the rest, and is never held over I/O. */
	pthread_cond_t wake, settled;
	struct history_settings settings;
	struct backlog backlog;
	uint64_t serial;
	int64_t run;
	struct span run_spans[PROFILE_TYPE_COUNT];
	struct buffer bookmark;
	bool bookmark_has_moved, is_untidy, is_closing;
	uint64_t settles_asked, settles_done;
	int64_t last_save; /* Monotonic; of the last try. */
	struct holdings holdings;
	struct error trouble; /* Empty while saving works. */
	double samples_dropped;
};

/* The functions down to run_saver are called with the lock held, and release it for their work. */

static void report_outcome(struct history *history, int status)
{
	struct error trouble = {0};

	if (status < 0)
		fail(&trouble, 0,
		     "history cannot be saved (%s): free some space or mend the data folder; new "
		     "samples wait in memory, and saving resumes by itself",
		     history->writer.database.error.message);
	bool has_changed = !trouble.message[0] != !history->trouble.message[0];
	history->trouble = trouble;
	history->holdings = history->writer.holdings;
	pthread_mutex_unlock(&history->lock);
	if (has_changed && status < 0)
		log_warning("%s", trouble.message);
	else if (has_changed)
		log_info("history is being saved again");
	pthread_mutex_lock(&history->lock);
}

static int save_backlog(struct history *history)
{
	uint64_t last = history->serial;
	int status;

	history->last_save = monotonic_now();
	history->writer.settings = history->settings;
	do {
		AUTO_BACKLOG struct backlog batches =
			backlog_share(&history->backlog, 0, MAX_UNPACKED_SIZE);
		AUTO_BUFFER struct buffer bookmark = {0};
		if (history->bookmark_has_moved)
			buffer_append(&bookmark, history->bookmark.data, history->bookmark.size);
		history->bookmark_has_moved = false;
		pthread_mutex_unlock(&history->lock);
		status = writer_connect(&history->writer);
		if (status == 0)
			status = writer_save(&history->writer, &batches, &bookmark);
		writer_take_stock(&history->writer);
		pthread_mutex_lock(&history->lock);
		if (status == 0 && batches.count > 0)
			backlog_remove_saved(&history->backlog,
			                     batches.items[batches.count - 1]->serial);
		history->bookmark_has_moved |= status < 0 && bookmark.size > 0;
		history->holdings = history->writer.holdings;
	} while (status == 0 && history->backlog.count > 0 &&
	         batch_is_saved(history->backlog.items[0], last));
	history->is_untidy = status == 0;
	report_outcome(history, status);
	return status;
}

static void tidy(struct history *history, bool is_closing)
{
	pthread_mutex_unlock(&history->lock);
	int status = writer_tidy(&history->writer, is_closing);
	if (status <= 0) {
		/* Roll-up takes much memory for a moment, which glibc would keep. */
		if (history->writer.holdings_are_stale)
			malloc_trim(0);
		writer_take_stock(&history->writer);
	}
	pthread_mutex_lock(&history->lock);
	history->is_untidy = status > 0;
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

static int64_t next_save(const struct history *history)
{
	if (!history->backlog.count && !history->bookmark_has_moved)
		return NEVER;
	/* Saving early is better than dropping. */
	if ((int64_t)history->backlog.size > history->settings.max_memory / 2 &&
	    !history->trouble.message[0])
		return 0;
	return history->last_save + history->settings.save_interval;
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

	save_backlog(history);
	while (history->is_untidy)
		tidy(history, false);
	history->settles_done = asked;
	pthread_cond_broadcast(&history->settled);
}

static void wait_for_work(struct history *history)
{
	int64_t due = next_save(history);

	if (due == NEVER)
		pthread_cond_wait(&history->wake, &history->lock);
	else
		pthread_cond_clockwait(&history->wake, &history->lock, CLOCK_MONOTONIC,
		                       &(struct timespec){due / SECOND, due % SECOND});
}

static void finish(struct history *history)
{
	int64_t deadline = monotonic_now() + 2 * SECOND;

	if (save_backlog(history) < 0 && history->backlog.count > 0)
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

	history->bookmark = database_get_bookmark(&database);
	history->run = 1 + MAX(database_get_state(&database, "run"),
	                       database_run(&database, SQL("SELECT max(run) FROM blocks")));
}

/* Signals belong to the threads of the caller. */
static int start_saver(struct history *history, struct error *error)
{
	sigset_t all;
	sigset_t before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int code = pthread_create(&history->thread, NULL, run_saver, history);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (code)
		return fail(error, -code, "cannot start a thread (%s): raise the limit on tasks",
		            strerror(code));
	return 0;
}

static void history_destroy(struct history *history)
{
	writer_deinit(&history->writer);
	backlog_deinit(&history->backlog);
	store_deinit(&history->store);
	buffer_deinit(&history->bookmark);
	free(history);
}
DEFINE_CLEANUP(struct history *, history_destroy)

int history_open(const char *folder, const struct history_settings *settings, struct history **ret,
                 struct error *error)
{
	AUTO(history_destroy) struct history *history = NEW(struct history);

	*history = (struct history){
		.writer = {&history->store, *settings, .holdings_are_stale = true},
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.wake = PTHREAD_COND_INITIALIZER,
		.settled = PTHREAD_COND_INITIALIZER,
		.settings = *settings,
		.last_save = monotonic_now(),
	};
	store_init(&history->store, folder, settings->storage == HISTORY_IN_MEMORY);
	TRY(store_check_version(&history->store, error));
	if (getrandom(&history->serial, sizeof(history->serial), GRND_NONBLOCK) < 0)
		history->serial = (uint64_t)wall_now() << 20 ^ monotonic_now();

	int status = writer_connect(&history->writer);
	writer_take_stock(&history->writer);
	recall_state(history);
	pthread_mutex_lock(&history->lock);
	report_outcome(history, status);
	pthread_mutex_unlock(&history->lock);
	TRY(start_saver(history, error));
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
	history->settings = *settings;
	unlock_and_wake(history);
}

static void enqueue(struct history *history, struct batch *batch)
{
	struct backlog *backlog = &history->backlog;

	batch->serial = ++history->serial;
	backlog_push(backlog, batch);
	while (backlog->count > 1 && (int64_t)backlog->size > history->settings.max_memory) {
		history->samples_dropped += backlog->items[0]->samples;
		backlog_remove(backlog, 0, 1);
	}
}

void history_add(struct history *history, const struct profile *batch)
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
	enqueue(history, copy);
	unlock_and_wake(history);
}

void history_amend(struct history *history, const struct profile *names)
{
	struct batch *copy = batch_of_names(names);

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

int history_query(struct history *history, const struct history_query *query, struct profile **ret,
                  struct error *error)
{
	pthread_mutex_lock(&history->lock);
	AUTO_BACKLOG struct backlog unsaved = backlog_share(&history->backlog, 0, SIZE_MAX);
	pthread_mutex_unlock(&history->lock);
	return read_history(&history->store, &unsaved, query, ret, error);
}

struct buffer history_get_bookmark(struct history *history)
{
	struct buffer copy = {0};

	pthread_mutex_lock(&history->lock);
	buffer_append(&copy, history->bookmark.data, history->bookmark.size);
	pthread_mutex_unlock(&history->lock);
	return copy;
}

void history_set_bookmark(struct history *history, const struct buffer *bookmark)
{
	pthread_mutex_lock(&history->lock);
	history->bookmark.size = 0;
	buffer_append(&history->bookmark, bookmark->data, bookmark->size);
	history->bookmark_has_moved = true;
	unlock_and_wake(history);
}

struct history_run history_find_run(struct history *history, enum profile_type type, int64_t number)
{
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
	int64_t milliseconds = time / MILLISECOND;

	json_object_set_new(status, name,
	                    time ? json_real((double)milliseconds / 1000) : json_null());
}

static void set_count(json_t *status, const char *name, int64_t count)
{
	json_object_set_new(status, name, json_integer(count));
}

static void describe_contents(const struct history *history, json_t *status)
{
	const struct holdings *holdings = &history->holdings;
	struct span span = holdings->span;
	double unsaved = 0;

	for (size_t i = 0; i < history->backlog.count; i++) {
		unsaved += history->backlog.items[i]->samples;
		if (!history->backlog.items[i]->is_names)
			span = span_union(span, history->backlog.items[i]->span);
	}
	set_time(status, "from", span.start);
	set_time(status, "to", span.end);
	set_time(status, "fine_from", MAX(span.start, holdings->fine_since));
	set_time(status, "exact_from", MAX(span.start, holdings->exact_since));
	set_count(status, "bytes", holdings->bytes);
	set_count(status, "samples_unsaved", unsaved);
}

json_t *history_status(struct history *history)
{
	const struct history_settings *settings = &history->settings;
	json_t *status = json_pack("{s:s}", "storage", storage_names[history->store.in_memory]);

	pthread_mutex_lock(&history->lock);
	describe_contents(history, status);
	set_count(status, "max_bytes",
	          MIN(settings->max_size,
	              history->store.in_memory ? settings->max_memory : INT64_MAX));
	set_count(status, "max_age_seconds", settings->max_age / SECOND);
	set_count(status, "samples_dropped", history->samples_dropped);
	set_count(status, "damaged", history->store.damage_count);
	json_object_set_new(status, "saving", json_boolean(!history->trouble.message[0]));
	json_object_set_new(status, "error",
	                    history->trouble.message[0] ? json_string(history->trouble.message)
	                                                : json_null());
	pthread_mutex_unlock(&history->lock);
	return status;
}
