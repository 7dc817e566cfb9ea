#include "http/origin.h"

#include "base/text.h"
#include "http/request.h"

static bool names_another_origin(struct evhttp_request *request)
{
	const char *origin = request_header(request, "Origin");
	const char *slashes = strstr(origin, "://");

	return *origin &&
	       (!slashes || strcasecmp(slashes + 3, request_header(request, "Host")) != 0);
}

bool request_is_cross_origin(struct evhttp_request *request, bool acts)
{
	const char *site = request_header(request, "Sec-Fetch-Site");

	if (text_equal(site, "same-origin") || text_equal(site, "none"))
		return false;
	if (*site)
		return acts || !text_equal(request_header(request, "Sec-Fetch-Dest"), "document");
	/*
	 * Browsers send Sec-Fetch-Site only over TLS and loopback. Elsewhere, trust the headers
	 * that another origin can send only after a CORS preflight, which we never grant.
	 */
	if (*request_header(request, "X-Requested-With") ||
	    text_starts_with(request_header(request, "Authorization"), "Bearer "))
		return false;
	return names_another_origin(request) ||
	       (acts && text_starts_with(request_header(request, "User-Agent"), "Mozilla/"));
}
