/*
 * The local socket, or the TCP ones. Each listener has its own connections, workers and budget of
 * memory, so that no crowd on TCP keeps the local socket waiting.
 */
#pragma once

#include <netinet/in.h>

#include "server/server.h"
#include "server/workers.h"

struct listener {
	struct server *server;
	bool is_remote;
	struct workers workers;
	size_t connections;
	uint64_t requests, refused, unauthorized;
	_Atomic size_t unsent_bytes; /* Of answers that clients have yet to read. */
	_Atomic int64_t answered_at; /* When the last full-sized profile was made: monotonic. */

	struct evhttp *http;
	struct evconnlistener *sockets[MAX_TCP_SOCKETS];
	size_t socket_count;
	struct event *adoption;
	struct bufferevent *newcomer;
	struct connection *all;
};

struct connection {
	struct listener *listener;
	int fd;
	bool is_stranger; /* On TCP, until it has shown a token. */
	struct in6_addr origin; /* See origin_of(). */
	struct exchange *exchange; /* The request that is being answered, or NULL. */

	struct connection *prev, *next;
	struct evhttp_connection *http;
	struct event *deadline;
};

struct listener *listener_create(struct server *server, const int *fds, size_t count,
                                 bool is_remote);
void listener_start(struct listener *listener);

/* The client's process id as this process sees it; 0 on TCP, or if it cannot be seen. */
pid_t connection_peer_pid(const struct connection *connection);

struct peer_name {
	char text[256];
};

/* Who is asking, for the log. */
struct peer_name connection_peer_name(const struct connection *connection);
