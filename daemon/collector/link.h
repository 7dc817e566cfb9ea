/* The collector's end of the feed. It never waits for the server, unless told to. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "ember/feed.h"

struct link {
	int fd;
	struct buffer in, out;
	size_t read, written; /* How much of `in` has been handled, and of `out` sent. */
};

/* The body goes into `link->out` between these two. */
size_t link_begin(struct link *link, enum feed_kind kind, int stream, uint64_t serial);
void link_end(struct link *link, size_t begun);
void link_send(struct link *link, enum feed_kind kind, int stream, uint64_t serial,
               const void *body, size_t size);

static inline size_t link_backlog(const struct link *link)
{
	return link->out.size - link->written;
}

/* Writes what the socket takes, or with `wait` everything. 0 or -errno. */
int link_write(struct link *link, bool wait);
/* 1 with a request that lasts until the next call, 0 if none is whole yet, or -errno. */
int link_receive(struct link *link, struct feed_header *ret_header, struct cursor *ret_body);
