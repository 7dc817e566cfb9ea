/* Takes a request through its route's steps. */
#pragma once

#include "server/listener.h"
#include "server/route.h"

void exchange_begin(struct connection *connection, struct evhttp_request *request);
void exchange_lose_connection(struct exchange *exchange);
/* Frees the profile and the JSON. */
void exchange_release_results(struct exchange *exchange);
/* The answer step of a route that reads the history or a capture. For a worker thread. */
void query_run(struct exchange *exchange);
