/* Sends one batch at a time by HTTP, over a connection that is kept between them. */
#pragma once

#include "export/exporter.h"

struct export_client {
	struct event_base *loop; /* Private. Another thread may stop it, to abort a request. */
	struct evhttp_connection *connection;
	unsigned failed_connections; /* Picks the next of the host's addresses. */
	/* Aborts the wait for a proxy tunnel, which is outside the loop. */
	_Atomic bool is_stopping;
};

struct export_reply {
	int status; /* HTTP's, or 0 if none came. */
	enum export_outcome outcome;
	int64_t retry_after;
	struct error error; /* What went wrong, unless the batch was accepted. */
};

/* Blocks, for the destination's timeout and the lookup of its name. */
struct export_reply export_client_send(struct export_client *client,
                                       const struct destination *destination,
                                       const struct export_batch *batch);
void export_client_hang_up(struct export_client *client);
