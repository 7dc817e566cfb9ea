#include "export/pyroscope/push.h"

#include <event2/event.h>
#include <malloc.h>
#include <pthread.h>

#include "base/log.h"
#include "export/pyroscope/push_client.h"
#include "export/pyroscope/push_outbox.h"

/* A piece that fails this often while others pass is given up. */
#define MAX_STRIKES 10
#define SPLIT_AFTER_TRIES 3
#define MIN_PAUSE (100 * MILLISECOND)
#define MAX_PAUSE MINUTE
/* Half of what Pyroscope allows a tenant, for the catching up after an outage. */
#define BYTES_PER_SECOND (2 * MIB)
#define STOP_PATIENCE_SECONDS 2

struct push_report {
	int64_t samples_sent, samples_rejected, samples_expired;
	int64_t requests, requests_failed;
	int64_t oldest_owed;
	struct error error; /* Of the last request; empty if it passed. */
};

struct push {
	struct history *history;
	pthread_t thread;
	struct push_client client; /* Has a loop once the thread runs. */

	/* The thread's alone. */
	struct push_target *target;
	struct outbox outbox;
	struct push_report tally;
	int64_t failing_since, quiet_until; /* Monotonic. */
	int64_t last_complaint;

	pthread_mutex_t lock; /* Guards the rest. */
	pthread_cond_t wake;
	struct push_target *next_target;
	bool has_next_target, is_stopping;
	char *url;
	struct push_report report;
};

enum outcome {
	ACCEPTED,
	REJECTED, /* The piece is at fault. */
	REFUSED, /* The piece or the backend: Pyroscope answers both with 429 and 500. */
	UNAVAILABLE,
};

static enum outcome outcome_of(int status)
{
	if (status / 100 == 2)
		return ACCEPTED;
	if (status == 400 || status == 413 || status == 422)
		return REJECTED;
	return status == 429 || status == 500 ? REFUSED : UNAVAILABLE;
}

static void complain(struct push *push, const char *what, const struct push_reply *reply)
{
	int64_t now = monotonic_now();
	bool is_denied = reply->status == 401 || reply->status == 403;

	fail(&push->tally.error, 0, "%s: %s; check %s", what, reply->error.message,
	     is_denied ? "the credentials and the tenant in [push]" : "the backend and [push]");
	if (push->last_complaint && now - push->last_complaint < MINUTE)
		return;
	push->last_complaint = now;
	log_warning("push to %s: %s", push->target->url, push->tally.error.message);
}

static void give_up(struct push *push, struct piece *piece, const struct push_reply *reply)
{
	AUTO_FREE char *what = format_text("a profile of %s was rejected", piece->service);

	complain(push, what, reply);
	push->tally.samples_rejected += piece->portion.end - piece->portion.first;
	outbox_remove(&push->outbox, piece);
}

static void note_success(struct push *push, struct piece *piece)
{
	struct pieces *pieces = &push->outbox.pieces;

	if (push->failing_since && monotonic_now() - push->failing_since > MINUTE)
		log_info("push to %s works again", push->target->url);
	push->failing_since = 0;
	push->quiet_until = monotonic_now() + piece->plain_size * SECOND / BYTES_PER_SECOND;
	push->tally.samples_sent += piece->portion.end - piece->portion.first;
	push->tally.error.message[0] = '\0';
	outbox_remove(&push->outbox, piece);
	for (size_t i = 0; i < pieces->count; i++) {
		pieces->items[i].strikes += pieces->items[i].awaits_strike;
		pieces->items[i].awaits_strike = false;
	}
}

/* The pause grows with the trouble's age. It varies, so that a fleet does not return at once. */
static void back_off(struct push *push, const struct push_reply *reply, int divisor)
{
	int64_t now = monotonic_now();

	push->failing_since = push->failing_since ?: now;
	int64_t pause = MIN(MAX((now - push->failing_since) / divisor, MIN_PAUSE), MAX_PAUSE);
	push->quiet_until =
		now + MAX(pause - now / MICROSECOND % 256 * pause / 1024, reply->retry_after);
}

static void note_refusal(struct push *push, struct piece *piece, const struct push_reply *reply)
{
	back_off(push, reply, 4);
	/* An outbox that is full of such pieces would have room for no other. */
	if (piece->strikes >= (outbox_is_full(&push->outbox) ? SPLIT_AFTER_TRIES : MAX_STRIKES)) {
		give_up(push, piece, reply);
		return;
	}
	complain(push, "a profile will be sent again", reply);
	piece->tries++;
	piece->awaits_strike = true;
	piece->due = monotonic_now() + MIN(MIN_PAUSE << MIN(piece->tries, 16), MAX_PAUSE);
	/* 429 is also the answer to a profile that is larger than the tenant's burst. */
	if (reply->status == 429 && piece->strikes >= SPLIT_AFTER_TRIES)
		outbox_split(&push->outbox, piece);
}

static void send_piece(struct push *push, struct piece *piece)
{
	struct push_reply reply = push_client_send(&push->client, push->target, piece);
	enum outcome outcome = outcome_of(reply.status);

	push->tally.requests++;
	push->tally.requests_failed += outcome != ACCEPTED;
	if (outcome == ACCEPTED) {
		note_success(push, piece);
	} else if (outcome == REFUSED) {
		note_refusal(push, piece, &reply);
	} else if (outcome == UNAVAILABLE) {
		back_off(push, &reply, 2);
		complain(push, "profiles wait in history", &reply);
		/* Another goes next, in case it is this one that the backend hangs on. */
		piece->tries++;
	} else if (reply.status != 413 || !outbox_split(&push->outbox, piece)) {
		give_up(push, piece, &reply);
		push->quiet_until = monotonic_now() + MIN_PAUSE / 10;
	}
}

/* Of those that are due, the first that has failed least. Lowers `*wake` to when another is. */
static struct piece *next_piece(const struct pieces *pieces, int64_t now, int64_t *wake)
{
	struct piece *best = NULL;

	for (struct piece *piece = pieces->items; piece && piece < pieces->items + pieces->count;
	     piece++) {
		if (piece->due > now)
			*wake = MIN(*wake, piece->due);
		else if (!best || piece->tries < best->tries)
			best = piece;
	}
	return best;
}

/* Does one thing, and gives the monotonic time at which there may be another. */
static int64_t work(struct push *push)
{
	int64_t now = monotonic_now();
	int64_t interval = push->target->interval;
	/* The next window is ready when its last samples arrive, which is a few seconds after it.
	 */
	int64_t ready = (push->outbox.time / interval + 1) * interval + PUSH_DELAY - wall_now();
	int64_t wake = now + (ready < -MINUTE ? interval : MIN(MAX(ready, SECOND), interval));

	if (now < push->quiet_until)
		return push->quiet_until;

	struct piece *piece = next_piece(&push->outbox.pieces, now, &wake);
	if (!piece || piece->tries > 0) {
		if (outbox_refill(&push->outbox, push->target))
			return now;
		piece = next_piece(&push->outbox.pieces, now, &wake);
	}
	if (piece) {
		send_piece(push, piece);
		return now;
	}
	/* Pieces mostly go in a burst, after which the connection and the memory are let go. */
	if (push->client.connection) {
		push_client_hang_up(&push->client);
		malloc_trim(0);
	}
	return wake;
}

static void take_next_target(struct push *push)
{
	push_client_hang_up(&push->client);
	push_target_destroy(push->target);
	push->target = TAKE(push->next_target);
	push->has_next_target = false;
	push->failing_since = push->quiet_until = push->last_complaint = 0;
}

static void *run(void *argument)
{
	struct push *push = argument;

	outbox_init(&push->outbox, push->history);
	pthread_mutex_lock(&push->lock);
	for (int64_t wake = 0; !push->is_stopping;) {
		if (push->has_next_target) {
			take_next_target(push);
			wake = 0;
		} else if (!push->target) {
			pthread_cond_wait(&push->wake, &push->lock);
		} else if (wake > monotonic_now()) {
			pthread_cond_clockwait(&push->wake, &push->lock, CLOCK_MONOTONIC,
			                       &(struct timespec){wake / SECOND, wake % SECOND});
		} else {
			pthread_mutex_unlock(&push->lock);
			wake = work(push);
			push->tally.samples_expired = push->outbox.samples_expired;
			push->tally.oldest_owed = outbox_oldest(&push->outbox);
			pthread_mutex_lock(&push->lock);
			push->report = push->tally;
		}
	}
	pthread_mutex_unlock(&push->lock);
	push_client_hang_up(&push->client);
	outbox_deinit(&push->outbox);
	return NULL;
}

struct push *push_create(struct history *history)
{
	struct push *push = NEW(struct push);

	*push = (struct push){history, .lock = PTHREAD_MUTEX_INITIALIZER,
	                      .wake = PTHREAD_COND_INITIALIZER};
	return push;
}

void push_destroy(struct push *push)
{
	if (!push)
		return;
	if (push->client.loop) {
		pthread_mutex_lock(&push->lock);
		push->is_stopping = true;
		pthread_mutex_unlock(&push->lock);
		pthread_cond_signal(&push->wake);
		event_base_loopexit(push->client.loop, &(struct timeval){STOP_PATIENCE_SECONDS});
		/* A lookup cannot be cut short, and may outlast the patience of whoever stops us.
		 */
		history_settle(push->history);
		pthread_join(push->thread, NULL);
		event_base_free(push->client.loop);
	}
	push_target_destroy(push->target);
	push_target_destroy(push->next_target);
	free(push->url);
	free(push);
}

static void start(struct push *push)
{
	push->client.loop = event_base_new();
	if (push->client.loop && pthread_create(&push->thread, NULL, run, push) == 0)
		return;
	if (push->client.loop)
		event_base_free(TAKE(push->client.loop));
	fail(&push->report.error, 0, "push cannot start: raise the limits on tasks and open files");
	log_error("%s", push->report.error.message);
}

void push_configure(struct push *push, struct push_target *target)
{
	pthread_mutex_lock(&push->lock);
	free(push->url);
	push->url = target ? copy_text(target->url) : NULL;
	push_target_destroy(push->next_target);
	push->next_target = target;
	push->has_next_target = true;
	if (target && !push->client.loop)
		start(push);
	pthread_mutex_unlock(&push->lock);
	pthread_cond_signal(&push->wake);
}

json_t *push_status(struct push *push)
{
	const struct push_report *report = &push->report;
	json_t *status = NULL;

	pthread_mutex_lock(&push->lock);
	int64_t lag = report->oldest_owed ? MAX(wall_now() - report->oldest_owed, 0) : 0;
	if (push->url)
		status = json_pack("{s:s, s:b, s:s?, s:I, s:I, s:I, s:I, s:I, s:I}", "url",
		                   push->url, "working", !report->error.message[0], "error",
		                   report->error.message[0] ? report->error.message : NULL,
		                   "lag_seconds", (json_int_t)(lag / SECOND), "samples_sent",
		                   (json_int_t)report->samples_sent, "samples_rejected",
		                   (json_int_t)report->samples_rejected, "samples_expired",
		                   (json_int_t)report->samples_expired, "requests",
		                   (json_int_t)report->requests, "requests_failed",
		                   (json_int_t)report->requests_failed);
	pthread_mutex_unlock(&push->lock);
	return status;
}
