/* An input is a URI, and then a header on each line. The history's routes also give the answer. */
#include <event2/http.h>
#include <event2/http_struct.h>
#include <jansson.h>

#include "base/clock.h"
#include "base/text.h"
#include "http/access.h"
#include "http/origin.h"
#include "http/request.h"
#include "server/late_names.h"
#include "server/route.h"
#include "stored.h"

static struct server server = {.control_fd = -1};
static struct stored stored;
static FILE *answer;
static bool is_json;

STAND_IN(int, history_query, struct history *history, const struct history_query *query,
         struct profile **ret, struct error *error)
{
	stored_answer(&stored, query, ret);
	return 0;
}

STAND_IN(json_t *, history_status, struct history *history)
{
	return json_pack("{s:f}", "from", (double)(wall_now() - HOUR) / SECOND);
}

STAND_IN(FILE *, exchange_stream, struct exchange *exchange, const char *type, bool is_binary)
{
	is_json = text_equal(type, "application/json");
	return answer;
}

STAND_IN(int, exchange_fit, struct exchange *exchange, struct profile *profile, bool by_row,
         size_t ways, struct error *error)
{
	return 0;
}

STAND_IN(bool, exchange_must_rewrite, struct exchange *exchange, struct profile *other)
{
	return false;
}

static int give_answer(const struct route *route, void *options, struct error *error)
{
	struct exchange exchange = {&server, wall_now()};
	AUTO_BUFFER struct buffer body = {0};

	TRY(route->begin(&exchange, options, error));
	is_json = false;
	answer = open_memstream((char **)&body.data, &body.size);
	int status = route->answer(&exchange, options, error);
	fclose(answer);
	profile_destroy(exchange.profile);
	json_decref(exchange.json);
	if (status >= 0 && is_json) {
		json_t *parsed =
			json_loadb((char *)body.data, body.size, JSON_DECODE_INT_AS_REAL, NULL);
		EXPECT(parsed);
		json_decref(parsed);
	}
	return MIN(status, 0);
}

static bool serve(struct evhttp_request *request)
{
	AUTO_FREE char *wildcard = NULL;
	const struct route *route = route_find(routes, request, &wildcard);
	struct error error = {""};

	if (!route || !route->options)
		return false;
	AUTO_FREE void *options = allocate(1, route->options_size);
	option_uses_init(route->options, options);
	int status = request_read_parameters(request, route->options, options, &error);
	if (status == 0 && route->needs_history && route->begin &&
	    text_starts_with(route->path, "/v1/"))
		status = give_answer(route, options, &error);
	option_uses_deinit(route->options, options);
	EXPECT(status == 0 || error.message[0]);
	return status == 0;
}

DEFINE_CLEANUP(struct evhttp_request *, evhttp_request_free)

static bool run(struct cursor input)
{
	AUTO(evhttp_request_free) struct evhttp_request *request = evhttp_request_new(NULL, NULL);
	AUTO_FREE char *text = input_text(input);
	char *rest = text;

	request->uri = copy_text(strsep(&rest, "\n"));
	request->uri_elems = evhttp_uri_parse_with_flags(request->uri, EVHTTP_URI_NONCONFORMANT);
	for (char *value; (value = strsep(&rest, "\n"));) {
		const char *name = strsep(&value, ":");
		evhttp_add_header(request->input_headers, name, value ?: "");
	}
	request_head_size(request);
	request_accepts_gzip(request);
	request_is_cross_origin(request, input.left % 2);
	/* The token is in no seed. */
	EXPECT(!access_find_token(server.access,
	                          evhttp_find_header(request->input_headers, "Authorization")));
	return serve(request);
}

static void add_seeds(void)
{
	struct remote_settings remote = {.tokens = {"tokens", "4f1d7c0a9be2536884c1d0e7"}};
	struct error error;

	EXPECT(access_create(&remote, &server.access, &error) == 0);
	server.late_names = late_names_create(server.control_fd);
	stored_init(&stored, 0);
	add_text_seed(
		"/v1/profile?last=1h30m&pid=1-3,9&comm=^m.*&by=pid,thread&format=svg&width=900"
		"&title=a%20%3Cb\nAuthorization:Basic YTpi\nAccept-Encoding:gzip;q=0.5");
	add_text_seed("/v1/profile?range=-2m..now&focus=(main|f){1,2}&hide=[0-9]%2B&format=json"
	              "&front-coded&lines&limit=3\nAuthorization:Bearer a\nSec-Fetch-Site:none");
	add_text_seed("/v1/profile?from=1700000000.5&peek=ma\\w&sort=cum&value=time&cpu=0-3&unit=a"
	              "&cgroup=/a/\nOrigin:http://a\nHost:a\nUser-Agent:Mozilla/5");
	add_text_seed("/v1/timeline?since=23:13&step=5s&by=comm&limit=2&type=cpu&align");
	add_text_seed("/v1/diff?before=-1m%2B10s&after=-50s..now&format=top&normalize=auto");
	add_text_seed("/v1/capture?duration=1s&type=offcpu&wakers&state=!disk&min-block=1ms");
	add_text_seed("/v1/explain");
	add_text_seed("/v1/captures/12ab/profile?format=pprof");
	add_text_seed("/debug/pprof/profile?seconds=1");
}

FUZZ_TARGET(query, "option_set", "answer_add")
