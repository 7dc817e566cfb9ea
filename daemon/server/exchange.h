/* Takes a request through its route's steps. */
#pragma once

#include "server/listener.h"
#include "server/route.h"

void exchange_begin(struct connection *connection, struct evhttp_request *request);
void exchange_lose_connection(struct exchange *exchange);
