#include "export/sender.h"

#include <event2/event.h>
#include <malloc.h>
#include <math.h>
#include <pthread.h>

#include "base/log.h"
#include "base/text.h"
#include "base/timer.h"
#include "export/client.h"
#include "export/outbox.h"

/* A batch that fails this often while others pass is given up. */
#define MAX_FAILURES 10
#define SPLIT_AFTER_TRIES 3
#define MIN_PAUSE (100 * MILLISECOND)
#define MAX_PAUSE MINUTE
#define MAX_SLOWDOWN 256
#define RECOVERY 0.9
#define HALF_LIFE (15 * SECOND)
#define SPLIT_AFTER_RATE_LIMITS 6
#define STOP_TIMEOUT_SECONDS 2

struct sender_report {
	int64_t samples_sent, samples_rejected, samples_expired;
	int64_t requests, requests_failed;
	int64_t oldest_owed;
	struct error error; /* Of the last request; empty if it passed. */
};

struct sender {
	struct history *history;
	pthread_t thread;
	struct export_client client; /* Has a loop once the thread runs. */

	/* The thread's alone. */
	struct destination *destination;
	char counted_name[MAX_DESTINATION_NAME + 1]; /* Whose counts `progress` has. */
	struct outbox outbox; /* Only while there is a destination. */
	struct sender_report progress;
	int64_t failing_since, quiet_until; /* Monotonic. */
	/*
	 * Multiplies the pause between batches. Rate limits raise it and successes lower it, so
	 * each host finds its share of the limit.
	 */
	double slowdown;
	int64_t last_warning;

	pthread_mutex_t lock; /* Guards the rest. */
	pthread_cond_t wake;
	struct destination *next_destination;
	bool has_next_destination;
	char name[MAX_DESTINATION_NAME + 1]; /* Only the thread that configures it writes this. */
	const char *protocol;
	char *url;
	struct sender_report report;
};

static void warn(struct sender *sender, const char *what, const struct export_reply *reply)
{
	int64_t now = monotonic_now();
	bool is_denied = reply->status == 401 || reply->status == 403;

	fail(&sender->progress.error, 0, "%s: %s; check %s [%s]", what, reply->error.message,
	     is_denied ? "the credentials and the tenant in" : "the backend and",
	     sender->destination->section);
	if (sender->last_warning && now - sender->last_warning < MINUTE)
		return;
	sender->last_warning = now;
	log_warning("push to %s: %s", sender->destination->url, sender->progress.error.message);
}

static void give_up(struct sender *sender, struct export_batch *batch,
                    const struct export_reply *reply)
{
	AUTO_FREE char *what = format_text("a profile of %s was rejected", batch->service);

	warn(sender, what, reply);
	sender->progress.samples_rejected += batch->range.end - batch->range.first;
	outbox_remove(&sender->outbox, batch);
}

/* Sets the pause after a batch from its size and this host's rate, then lets the rate recover. */
static void keep_pace(struct sender *sender, const struct export_batch *batch)
{
	size_t limit = sender->destination->exporter->limits->bytes_per_second;
	double pause = fmin(sender->slowdown * (double)batch->plain_size * SECOND / (double)limit,
	                    MAX_PAUSE);

	sender->quiet_until = monotonic_now() + (int64_t)pause;
	sender->slowdown = fmax(sender->slowdown * RECOVERY * exp2(-pause / HALF_LIFE), 1);
}

static void note_success(struct sender *sender, struct export_batch *batch)
{
	struct export_batches *batches = &sender->outbox.batches;

	if (sender->failing_since && monotonic_now() - sender->failing_since > MINUTE)
		log_info("push to %s works again", sender->destination->url);
	sender->failing_since = 0;
	keep_pace(sender, batch);
	sender->progress.samples_sent += batch->range.end - batch->range.first;
	sender->progress.error.message[0] = '\0';
	outbox_accept(&sender->outbox, batch);
	for (size_t i = 0; i < batches->count; i++) {
		batches->items[i].failures += batches->items[i].has_just_failed;
		batches->items[i].has_just_failed = false;
	}
}

/* The pause grows with the trouble's age. */
static void back_off(struct sender *sender, const struct export_reply *reply, int divisor)
{
	int64_t now = monotonic_now();

	sender->failing_since = sender->failing_since ?: now;
	int64_t pause = MIN(MAX((now - sender->failing_since) / divisor, MIN_PAUSE), MAX_PAUSE);
	sender->quiet_until = now + MAX(with_jitter(pause), reply->retry_after);
}

static void retry_later(struct sender *sender, struct export_batch *batch,
                        const struct export_reply *reply, bool splits)
{
	warn(sender, "a profile will be sent again", reply);
	batch->tries++;
	batch->due = monotonic_now() + MIN(MIN_PAUSE << MIN(batch->tries, 16), MAX_PAUSE);
	if (splits)
		outbox_split(&sender->outbox, batch);
}

static void note_refusal(struct sender *sender, struct export_batch *batch,
                         const struct export_reply *reply, bool may_be_too_large)
{
	back_off(sender, reply, 4);
	/* An outbox that is full of such batches would block all others. */
	if (batch->failures >=
	    (outbox_is_full(&sender->outbox) ? SPLIT_AFTER_TRIES : MAX_FAILURES)) {
		give_up(sender, batch, reply);
		return;
	}
	batch->has_just_failed = true;
	retry_later(sender, batch, reply, may_be_too_large && batch->failures >= SPLIT_AFTER_TRIES);
}

static void note_rate_limit(struct sender *sender, struct export_batch *batch,
                            const struct export_reply *reply)
{
	sender->slowdown = fmin(2 * sender->slowdown, MAX_SLOWDOWN);
	back_off(sender, reply, 4);
	/* The batch may exceed the burst limit. Split it late, since each part repeats names. */
	retry_later(sender, batch, reply, ++batch->rate_limits >= SPLIT_AFTER_RATE_LIMITS);
}

static void send_batch(struct sender *sender, struct export_batch *batch)
{
	struct export_reply reply = export_client_send(&sender->client, sender->destination, batch);
	enum export_outcome outcome = reply.outcome;

	sender->progress.requests++;
	sender->progress.requests_failed += outcome != EXPORT_ACCEPTED;
	if (outcome == EXPORT_ACCEPTED) {
		note_success(sender, batch);
	} else if (outcome == EXPORT_FAILED || outcome == EXPORT_THROTTLED) {
		note_refusal(sender, batch, &reply, outcome == EXPORT_THROTTLED);
	} else if (outcome == EXPORT_RATE_LIMITED) {
		note_rate_limit(sender, batch, &reply);
	} else if (outcome == EXPORT_UNAVAILABLE) {
		back_off(sender, &reply, 2);
		warn(sender, "profiles wait in history", &reply);
		/* Another goes next, in case it is this one that the backend hangs on. */
		batch->tries++;
	} else if (outcome != EXPORT_TOO_LARGE || !outbox_split(&sender->outbox, batch)) {
		give_up(sender, batch, &reply);
		sender->quiet_until = monotonic_now() + MIN_PAUSE / 10;
	}
}

/* The due batch with the fewest tries. Lowers `*wake` to when the next waiting batch is due. */
static struct export_batch *next_batch(const struct export_batches *batches, int64_t now,
                                       int64_t *wake)
{
	struct export_batch *best = NULL;

	for (struct export_batch *batch = batches->items;
	     batch && batch < batches->items + batches->count; batch++) {
		if (batch->due > now)
			*wake = MIN(*wake, batch->due);
		else if (!best || batch->tries < best->tries)
			best = batch;
	}
	return best;
}

/* Refills the outbox or sends one batch. Returns the monotonic time at which to call it again. */
static int64_t work(struct sender *sender)
{
	int64_t now = monotonic_now();
	int64_t wake = now + outbox_time_to_refill(&sender->outbox);

	if (now < sender->quiet_until)
		return sender->quiet_until;

	struct export_batch *batch = next_batch(&sender->outbox.batches, now, &wake);
	if (!batch || batch->tries > 0) {
		if (outbox_refill(&sender->outbox))
			return now;
		batch = next_batch(&sender->outbox.batches, now, &wake);
	}
	if (batch) {
		send_batch(sender, batch);
		return now;
	}
	/* Batches mostly go in a burst, after which the connection and the memory are let go. */
	if (sender->client.connection) {
		export_client_hang_up(&sender->client);
		malloc_trim(0);
	}
	return wake;
}

/* Batches hold their destination's labels, so they are made again from the bookmarks. */
static void change_destination(struct sender *sender, struct destination *destination)
{
	export_client_hang_up(&sender->client);
	if (sender->destination)
		outbox_deinit(&sender->outbox);
	destination_destroy(sender->destination);
	sender->destination = destination;
	sender->failing_since = sender->quiet_until = sender->last_warning = 0;
	sender->slowdown = 1;
	if (!destination)
		return;
	if (!text_equal(sender->counted_name, destination->name))
		sender->progress = (struct sender_report){0};
	memcpy(sender->counted_name, destination->name, sizeof(sender->counted_name));
	outbox_init(&sender->outbox, sender->history, destination);
	sender->outbox.samples_expired = sender->progress.samples_expired;
}

static void *run(void *argument)
{
	struct sender *sender = argument;

	pthread_mutex_lock(&sender->lock);
	for (int64_t wake = 0; !sender->client.is_stopping;) {
		if (sender->has_next_destination) {
			struct destination *next = TAKE(sender->next_destination);
			sender->has_next_destination = false;
			pthread_mutex_unlock(&sender->lock);
			change_destination(sender, next);
			pthread_mutex_lock(&sender->lock);
			wake = 0;
		} else if (!sender->destination) {
			pthread_cond_wait(&sender->wake, &sender->lock);
		} else if (wake > monotonic_now()) {
			pthread_cond_clockwait(&sender->wake, &sender->lock, CLOCK_MONOTONIC,
			                       &(struct timespec){wake / SECOND, wake % SECOND});
		} else {
			pthread_mutex_unlock(&sender->lock);
			wake = work(sender);
			sender->progress.samples_expired = sender->outbox.samples_expired;
			sender->progress.oldest_owed = outbox_oldest(&sender->outbox);
			pthread_mutex_lock(&sender->lock);
			if (text_equal(sender->counted_name, sender->name))
				sender->report = sender->progress;
		}
	}
	pthread_mutex_unlock(&sender->lock);
	change_destination(sender, NULL);
	return NULL;
}

struct sender *sender_create(struct history *history)
{
	struct sender *sender = NEW(struct sender);

	*sender = (struct sender){history, .lock = PTHREAD_MUTEX_INITIALIZER,
	                          .wake = PTHREAD_COND_INITIALIZER};
	return sender;
}

void sender_stop(struct sender *sender)
{
	if (!sender->client.loop)
		return;
	pthread_mutex_lock(&sender->lock);
	sender->client.is_stopping = true;
	pthread_mutex_unlock(&sender->lock);
	pthread_cond_signal(&sender->wake);
	event_base_loopexit(sender->client.loop, &(struct timeval){STOP_TIMEOUT_SECONDS});
}

void sender_destroy(struct sender *sender)
{
	if (!sender)
		return;
	if (sender->client.loop) {
		/* Save first: a DNS lookup cannot be cancelled, and we may be killed in it. */
		history_settle(sender->history);
		pthread_join(sender->thread, NULL);
		event_base_free(sender->client.loop);
	}
	destination_destroy(sender->next_destination);
	free(sender->url);
	free(sender);
}

static void start(struct sender *sender)
{
	sender->client.loop = event_base_new();
	if (sender->client.loop && pthread_create(&sender->thread, NULL, run, sender) == 0)
		return;
	if (sender->client.loop)
		event_base_free(TAKE(sender->client.loop));
	fail(&sender->report.error, 0,
	     "push cannot start: raise the limits on tasks and open files");
	log_error("%s", sender->report.error.message);
}

void sender_configure(struct sender *sender, struct destination *destination)
{
	pthread_mutex_lock(&sender->lock);
	free(sender->url);
	sender->url = destination ? copy_text(destination->url) : NULL;
	if (destination) {
		if (!text_equal(sender->name, destination->name))
			sender->report = (struct sender_report){0};
		memcpy(sender->name, destination->name, sizeof(sender->name));
		sender->protocol = destination->exporter->name;
	}
	destination_destroy(sender->next_destination);
	sender->next_destination = destination;
	sender->has_next_destination = true;
	if (destination && !sender->client.loop)
		start(sender);
	pthread_mutex_unlock(&sender->lock);
	pthread_cond_signal(&sender->wake);
}

const char *sender_name(const struct sender *sender)
{
	return sender->name;
}

json_t *sender_status(struct sender *sender)
{
	const struct sender_report *report = &sender->report;
	json_t *status = NULL;

	pthread_mutex_lock(&sender->lock);
	int64_t lag = report->oldest_owed ? MAX(wall_now() - report->oldest_owed, 0) : 0;
	if (sender->url)
		status = json_pack("{s:s, s:s, s:b, s:s?, s:I, s:I, s:I, s:I, s:I, s:I}", "url",
		                   sender->url, "protocol", sender->protocol, "working",
		                   !report->error.message[0], "error",
		                   report->error.message[0] ? report->error.message : NULL,
		                   "lag_seconds", (json_int_t)(lag / SECOND), "samples_sent",
		                   (json_int_t)report->samples_sent, "samples_rejected",
		                   (json_int_t)report->samples_rejected, "samples_expired",
		                   (json_int_t)report->samples_expired, "requests",
		                   (json_int_t)report->requests, "requests_failed",
		                   (json_int_t)report->requests_failed);
	pthread_mutex_unlock(&sender->lock);
	return status;
}
