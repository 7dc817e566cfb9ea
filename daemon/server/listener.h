/*
 * The local socket, or the TCP ones. Each listener has its own connections, workers and budget of
 * memory, so that no crowd on TCP keeps the local socket waiting.
 */
#pragma once

#include <netinet/in.h>

#include "http/workers.h"
#include "server/server.h"
#include "store/admission.h"

struct listener {
	struct server *server;
	bool is_remote;
	struct workers workers; /* A thread for each query, which then waits for admission. */
	struct workers status_workers; /* So that status and metrics never wait for a query. */
	struct admission admission;
	size_t connections; /* Not counting those over the limit, which are in `surplus`. */
	uint64_t requests, refused, unauthorized;

	struct evhttp *http;
	struct evconnlistener *sockets[MAX_TCP_SOCKETS];
	size_t socket_count;
	struct event *adoption;
	struct bufferevent *newcomer;
	struct connection *all;
	size_t surplus;
	int64_t next_warning;
};

struct connection {
	struct listener *listener;
	int fd;
	bool is_anonymous; /* On TCP, until it has shown a token. */
	bool is_surplus; /* Past the limit, and open only to be told so. */
	struct in6_addr origin; /* See origin_of(). */
	struct exchange *exchange; /* The request that is being answered, or NULL. */

	struct connection *prev, *next;
	struct evhttp_connection *http;
	struct event *deadline;
};

struct listener *listener_create(struct server *server, const int *fds, size_t count,
                                 bool is_remote);
void listener_set_accepting(struct listener *listener, bool accepting); /* At first it is not. */
/*
 * Once the event loop has ended: breaks off the answers, and waits briefly for their threads. False
 * if one is still running, which may then use the history until the process exits.
 */
bool listener_stop(struct listener *listener);

/* The client's process id as this process sees it; 0 on TCP, or if it cannot be seen. */
pid_t connection_peer_pid(const struct connection *connection);

bool connection_peer_is_root(const struct connection *connection); /* Never over TCP. */

struct peer_name {
	char text[256];
};

/* Who is asking, for the log. */
struct peer_name connection_peer_name(const struct connection *connection);
