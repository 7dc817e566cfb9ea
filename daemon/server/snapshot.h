/*
 * A copy of a capture's profile, for workers to read while the capture goes on. The event loop has
 * to make it, so requests that come together share one. All of this is for the event loop.
 */
#pragma once

#include "server/captures.h"

struct snapshot {
	struct profile *profile; /* Never changed. */

	struct snapshot *prev, *next;
	struct captures *captures;
	char id[sizeof((struct capture){0}.id)];
	enum capture_state state;
	int64_t taken_at;
	size_t held, readers;
};

struct snapshot *snapshot_take(struct capture *capture);
void snapshot_release(struct snapshot *snapshot); /* NULL is fine. */
