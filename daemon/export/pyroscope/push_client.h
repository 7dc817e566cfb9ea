/* Sends one piece at a time to Pyroscope, over a connection that is kept between them. */
#pragma once

#include "export/pyroscope/push_pieces.h"
#include "export/pyroscope/push_target.h"

struct push_client {
	struct event_base
		*loop; /* Its own. Another thread may end a request by ending this loop. */
	struct evhttp_connection *connection;
	unsigned failed_connections; /* Picks the next of the host's addresses. */
};

struct push_reply {
	int status; /* HTTP's, or 0 if none came. */
	int64_t retry_after;
	struct error error; /* What went wrong, unless the status is a success. */
};

/* Blocks, for the target's timeout and the lookup of its name. */
struct push_reply push_client_send(struct push_client *client, const struct push_target *target,
                                   const struct piece *piece);
void push_client_hang_up(struct push_client *client);
