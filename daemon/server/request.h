/* Reading a request: its size, its route and its parameters. */
#pragma once

#include "server/route.h"

size_t request_head_size(struct evhttp_request *request);
bool request_accepts_gzip(struct evhttp_request *request);

/* NULL if the path has no route. `wildcard` is the caller's to free. */
const struct route *request_find_route(struct evhttp_request *request, char **wildcard);

/* Sets `options` from the query, and from a form in the body. */
int request_read_parameters(struct evhttp_request *request, const struct option_use *uses,
                            void *options, struct error *error);
