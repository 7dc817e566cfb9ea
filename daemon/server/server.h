/*
 * The server is the unprivileged process: it passes the collector's rows to the history and to
 * captures, and answers HTTP requests about them. One event loop owns this state, and slow work
 * runs on worker threads. Each request is an exchange, which goes through the steps of its route.
 */
#pragma once

#include <event2/event.h>
#include <sys/utsname.h>

#include "base/timer.h"
#include "export/senders.h"
#include "http/workers.h"
#include "server/settings.h"
#include "server/usage.h"

#define MAX_TCP_SOCKETS 4

/* What the supervisor has opened. The server takes all of it. */
struct server_start {
	int control_fd, feed_fd;
	int local_fd;
	int tcp_fds[MAX_TCP_SOCKETS];
	size_t tcp_count;
	int history_fd; /* The current folder, which keeps the history; -1 if there is none. */
	struct usage usage;
};

/* Returns the exit status, having logged any failure. The process is expected to exit then. */
int server_run(const struct server_start *start);

/* Only `history`, `control_fd`, `late_names` and `system` are for worker threads. */
struct server {
	struct event_base *loop;
	struct history *history; /* NULL in a standalone daemon. */
	int control_fd;
	struct late_names *late_names;
	struct utsname system;
	int64_t started; /* By the monotonic clock. */

	const struct route *const *routes;
	struct server_settings *settings;
	struct access *access;
	struct collector_link *link;
	struct containers *containers;
	struct captures *captures;
	uint64_t captures_started;
	struct wall_history wall;
	struct senders senders;
	struct listener *local, *tcp; /* `tcp` may be NULL. */
	struct usage usage;
	struct map_requests *map_requests; /* For the history. */
	/* Only one worker, since a second signal would upset a runtime. */
	struct workers map_workers;
};
