/*
 * This folder is the HTTP that emberd and `emberctl web` need beyond libevent; it knows no
 * profiles. A reply is a body on its way to a client. A small one is sent whole, and a worker
 * streams a larger one by handing each part to the event loop and waiting until the socket has it.
 */
#pragma once

#include <event2/event.h>
#include <jansson.h>
#include <pthread.h>
#include <stdbool.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/memory.h"

#define REPLY_PART_SIZE (64 * KIB)
/* A client that reads nothing for this long loses its connection. */
#define STALLED_READER_TIME (30 * SECOND)

struct evhttp_request;

struct reply {
	/* For the owner to set. */
	bool wants_gzip;
	/* If set, the body is streamed. It is called per part, and calls reply_send_part(). */
	bool (*on_part)(void *context);
	void *context;
	/* If not 0, the body is buffered, not streamed. Bytes past this limit are only counted. */
	size_t limit;
	size_t length; /* If not 0, the Content-Length to promise, in place of chunks. */
	char warning[256]; /* If not empty, the Ember-Warning header. */

	size_t size; /* Written so far, after any compression. */
	bool has_started; /* A part has been sent, so it is too late for a refusal. */
	bool has_failed; /* A part was not sent, so the rest is thrown away. */
	_Atomic bool is_abandoned; /* The connection has gone. */

	struct evhttp_request *request;
	const char *content_type;
	FILE *stream, *gzip;
	bool is_gzipped;
	struct buffer unsent;
	struct event *part_ready;
	pthread_mutex_t lock;
	pthread_cond_t part_sent;
	bool is_awaited; /* A worker waits for its part to be sent. */
	bool is_writing; /* That part is with libevent. */
};

void reply_init(struct reply *reply, struct event_base *loop, struct evhttp_request *request);
void reply_deinit(struct reply *reply);

/* For the thread that makes the answer. The stream gets an error once the rest is not wanted. */
FILE *reply_open(struct reply *reply, const char *content_type, bool is_binary);
void reply_set_json(struct reply *reply, const json_t *json);
void reply_close(struct reply *reply);
/* After reply_close(): streams a body that was kept whole, with its length. */
void reply_stream_kept(struct reply *reply);
/*
 * Sends a part and waits for the client; false if it has gone. `context` is the reply, so this can
 * be `on_part` itself.
 */
bool reply_send_part(void *context);

/* The rest is for the event loop. */

void reply_abandon(struct reply *reply);
/* False for HTTP/1.0, where a truncated body looks complete unless its length was sent first. */
bool reply_can_use_chunks(const struct reply *reply);

/* Each of these ends the request. */
void reply_send(struct reply *reply);
/* Refuses, or if a part has been sent, closes the connection with the body visibly unfinished. */
void reply_fail(struct reply *reply, int http_status, const char *message);
void reply_refuse(struct evhttp_request *request, int http_status, const char *message);

int http_status_of(int status); /* For a -errno. */
