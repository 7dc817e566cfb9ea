/* CSRF checks: a browser adds a saved password to every request, whichever page caused it. */
#pragma once

#include <stdbool.h>

struct evhttp_request;

/*
 * Whether a page from another origin may have caused the request. `acts` means that it has side
 * effects, such as starting a capture. Then a followed link counts as cross-origin too, and so does
 * a browser that does not say where the request came from.
 */
bool request_is_cross_origin(struct evhttp_request *request, bool acts);

#define CROSS_ORIGIN_REFUSAL "a page from another origin may not ask this: open the viewer itself"
