#include "http/origin.h"

#include <event2/http.h>

#include "base/text.h"

static const char *header(struct evhttp_request *request, const char *name)
{
	return evhttp_find_header(evhttp_request_get_input_headers(request), name) ?: "";
}

static bool names_another_origin(struct evhttp_request *request)
{
	const char *origin = header(request, "Origin");
	const char *slashes = strstr(origin, "://");

	return *origin && (!slashes || strcasecmp(slashes + 3, header(request, "Host")) != 0);
}

bool request_is_cross_origin(struct evhttp_request *request, bool acts)
{
	const char *site = header(request, "Sec-Fetch-Site");

	if (text_equal(site, "same-origin") || text_equal(site, "none"))
		return false;
	if (*site)
		return acts || !text_equal(header(request, "Sec-Fetch-Dest"), "document");
	/*
	 * Browsers send Sec-Fetch-Site only over TLS and loopback. Elsewhere, trust the headers
	 * that another origin can send only after a CORS preflight, which we never grant.
	 */
	if (*header(request, "X-Requested-With") ||
	    text_starts_with(header(request, "Authorization"), "Bearer "))
		return false;
	return names_another_origin(request) ||
	       (acts && text_starts_with(header(request, "User-Agent"), "Mozilla/"));
}
