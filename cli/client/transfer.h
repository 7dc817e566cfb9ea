/* HTTP exchanges with the hosts, through libcurl. */
#pragma once

#include "client/client.h"

/* Sends the request to every host whose status is 0, and sets its status and its answer. */
void transfer_all(struct client *client, const struct request *request);

/* The cause and the remedy for connect() on a local socket failing with errno `code`. */
int explain_socket_failure(const char *path, int code, struct error *error);
