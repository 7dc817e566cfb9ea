/* HTTP exchanges with the hosts, through libcurl. */
#pragma once

#include <curl/curl.h>

#include "client/client.h"
#include "ember/version.h"

#define USER_AGENT "emberctl/" EMBER_VERSION

/* Sends the request to every host whose status is 0, and sets its status and its answer. */
void transfer_all(struct client *client, const struct request *request);

/* Options for any remote server, emberd or not: TLS, compression and the connect timeout. */
void transfer_set_network_options(const struct client_options *options, CURL *handle);
/* The remedy for errors that mean the same for any server, emberd or not; otherwise NULL. */
const char *transfer_common_remedy(CURLcode result);

/* The cause and the remedy for connect() on a local socket failing with errno `code`. */
int explain_socket_failure(const char *path, int code, struct error *error);
