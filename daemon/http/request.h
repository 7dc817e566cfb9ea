/* Reading a request: its size, its headers, its path and its parameters. */
#pragma once

#include "options/arguments.h"

struct evhttp_request;

size_t request_head_size(struct evhttp_request *request);
const char *request_header(struct evhttp_request *request, const char *name); /* "" if absent. */
bool request_accepts_gzip(struct evhttp_request *request);

/* A '*' in `pattern` matches text without a slash, which the caller frees from `wildcard`. */
bool request_path_matches(struct evhttp_request *request, const char *pattern, char **wildcard);

/* Sets `options` from a URL's query string, which it modifies. NULL counts as empty. */
int query_read_parameters(char *query, const struct option_use *uses, void *options,
                          struct error *error);
/* Sets `options` from the query, and from a form in the body. */
int request_read_parameters(struct evhttp_request *request, const struct option_use *uses,
                            void *options, struct error *error);
