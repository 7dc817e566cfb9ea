#include <event2/http.h>

#include "server/route.h"
#include "viewer/assets.h"

static int answer(struct exchange *exchange, void *options, struct error *error)
{
	const struct asset *asset = asset_named(exchange->wildcard ?: PAGE_NAME);

	if (!asset)
		return fail(error, -ENOENT, "the viewer has no such file: reload the page");
	add_page_policy(evhttp_request_get_output_headers(exchange->request));
	asset_write(asset, exchange_stream(exchange, asset_content_type(asset), false));
	return 0;
}

const struct route page_route = {"/", .begin = answer};
const struct route asset_route = {"/viewer/*", .begin = answer};
