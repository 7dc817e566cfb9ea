/* A browser adds a password that it knows to every request, whichever page made it send that. */
#pragma once

#include <stdbool.h>

struct evhttp_request;

/*
 * Whether a page from another origin may be behind the request. If it `acts`, as by starting a
 * capture, then following a link counts, and so does a browser that does not say.
 */
bool request_is_cross_origin(struct evhttp_request *request, bool acts);

#define CROSS_ORIGIN_REFUSAL "a page from another origin may not ask this: open the viewer itself"
