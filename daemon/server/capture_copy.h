/*
 * A copy of a capture's profile, for workers to read while the capture goes on. The event loop has
 * to make it, so requests that come together share one. All of this is for the event loop.
 */
#pragma once

#include "server/captures.h"

struct capture_copy {
	struct profile *profile; /* Never changed. */

	struct capture_copy *prev, *next;
	struct captures *captures;
	char id[sizeof((struct capture){0}.id)];
	enum capture_state state;
	int64_t taken_at;
	size_t held, readers;
};

struct capture_copy *capture_copy_take(struct capture *capture);
void capture_copy_release(struct capture_copy *copy); /* NULL is fine. */
