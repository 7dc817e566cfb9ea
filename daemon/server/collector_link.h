/* The server's end of the feed: requests to the collector, and what it last reported. */
#pragma once

#include "ember/feed.h"
#include "profile/quality.h"
#include "server/server.h"

/* Starts zeroed, and belongs to the caller. */
struct flush_wait {
	struct flush_wait *prev, *next;
	uint64_t serial; /* 0 unless it is waiting. */
	void (*done)(void *context);
	void *context;
};

struct collector_link {
	struct feed_status status;
	struct quality quality; /* Of the always-on samples since the start. */

	struct server *server;
	struct bufferevent *feed;
	struct profile *mirror;
	/* While the mirror's rows wait for their containers' names, later messages wait too. */
	struct event *hold; /* A timer that is pending during that wait. */
	unsigned held_stream;
	int64_t hold_deadline; /* Monotonic, and 0 once no message waits. */
	uint64_t epoch;
	uint64_t flush_sent, flush_answered;
	struct flush_wait *waits;
	void (*on_sampling)(struct server *server); /* NULL once it was called. */
};

void collector_link_send(struct collector_link *link, enum feed_kind kind, unsigned stream,
                         const void *bytes, size_t size);

/* Calls `done` once every sample up to now has arrived. A wait that is under way starts anew. */
void collector_link_flush(struct collector_link *link, struct flush_wait *wait,
                          void (*done)(void *context), void *context);
void collector_link_cancel_flush(struct collector_link *link, struct flush_wait *wait);
void collector_link_take_flushed(struct collector_link *link, uint64_t serial);
