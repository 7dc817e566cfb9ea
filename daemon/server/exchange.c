#include "server/exchange.h"

#include <event2/http.h>
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>

#include "base/log.h"
#include "http/access.h"
#include "http/origin.h"
#include "http/request.h"
#include "server/capture_copy.h"

#define FLUSH_TIMEOUT (5 * SECOND)

static const struct option_use no_uses[] = {{0}};

static void advance(void *context);

FILE *exchange_stream(struct exchange *exchange, const char *content_type, bool is_binary)
{
	return reply_open(&exchange->reply, content_type, is_binary);
}

void exchange_warn(struct exchange *exchange, const char *text)
{
	snprintf(exchange->reply.warning, sizeof(exchange->reply.warning), "%s", text);
}

static void add_header(struct exchange *exchange, const char *name, const char *value)
{
	evhttp_add_header(evhttp_request_get_output_headers(exchange->request), name, value);
}

/* On TCP a half-close looks the same as a full close, so both count as gone. */
static bool client_has_gone(const struct exchange *exchange)
{
	struct pollfd socket = {exchange->socket, exchange->is_remote ? POLLRDHUP : 0};

	return poll(&socket, 1, 0) > 0;
}

static void give_up(struct exchange *exchange)
{
	if (exchange->cancel)
		exchange->cancel(exchange->cancel_context);
	exchange_resume(
		exchange, -EAGAIN,
		&(struct error){"the connection was closed: keep it open until the answer"});
}

static void on_hangup(evutil_socket_t fd, short what, void *context)
{
	struct exchange *exchange = context;

	if (!exchange->connection || client_has_gone(exchange))
		give_up(exchange);
}

void exchange_lose_connection(struct exchange *exchange)
{
	exchange->connection = NULL;
	reply_abandon(&exchange->reply);
	if (exchange->hangup)
		event_active(exchange->hangup, EV_READ, 0);
}

int exchange_hold(struct exchange *exchange, void (*cancel)(void *context), void *context)
{
	exchange->cancel = cancel;
	exchange->cancel_context = context;
	/*
	 * Watch for a hangup, since evhttp does not read the socket meanwhile. Edge-triggered,
	 * because a pipelined request would keep it readable.
	 */
	exchange->hangup = event_new(exchange->server->loop, exchange->socket,
	                             EV_READ | EV_ET | EV_PERSIST, on_hangup, exchange);
	event_add(exchange->hangup, NULL);
	return EXCHANGE_HELD;
}

int exchange_sleep(struct exchange *exchange, int64_t duration)
{
	timer_start(exchange->timer, duration);
	return exchange_hold(exchange, NULL, NULL);
}

void exchange_resume(struct exchange *exchange, int status, const struct error *error)
{
	if (exchange->hangup)
		event_free(TAKE(exchange->hangup));
	event_del(exchange->timer);
	collector_link_cancel_flush(exchange->server->link, &exchange->flush);
	exchange->status = status;
	if (status < 0)
		exchange->error = *error;
	advance(exchange);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
	struct exchange *exchange = context;

	exchange->is_stale = exchange->flush.serial != 0;
	exchange_resume(exchange, 0, NULL);
}

static void on_flushed(void *exchange)
{
	exchange_resume(exchange, 0, NULL);
}

static bool is_query(const struct exchange *exchange)
{
	return exchange->profile || exchange->copy || exchange->reads_history;
}

static void run_answer(void *context)
{
	struct exchange *exchange = context;

	if (!is_query(exchange))
		exchange->status =
			exchange->route->answer(exchange, exchange->options, &exchange->error);
	/* A query waits for the event loop, so it cannot run on it. */
	else if (exchange->job.has_no_thread)
		exchange->status = fail(
			&exchange->error, -EAGAIN,
			"emberd cannot start a thread: try again, or raise its limit (TasksMax)");
	else
		query_run(exchange);
	malloc_trim(0);
}

static void finish(struct exchange *exchange)
{
	if (exchange->status >= 0 && exchange->json && !exchange->reply.content_type)
		reply_set_json(&exchange->reply, exchange->json);
	exchange_release_results(exchange);
	capture_copy_release(exchange->copy);
	if (exchange->connection)
		exchange->connection->exchange = NULL;
	if (exchange->status < 0 && exchange->reply.has_started && exchange->connection)
		log_warning("an answer was broken off: %s", exchange->error.message);
	if (exchange->status < 0)
		reply_fail(&exchange->reply, http_status_of(exchange->status),
		           exchange->error.message);
	else
		reply_send(&exchange->reply);
	option_uses_deinit(exchange->route->options ?: no_uses, exchange->options);
	reply_deinit(&exchange->reply);
	event_free(exchange->timer);
	close(exchange->socket);
	free(exchange->options);
	free(exchange->wildcard);
	free(exchange);
}

static int take_step(struct exchange *exchange, enum step step)
{
	const struct route *route = exchange->route;
	struct history_request *asked = exchange->options;

	exchange->reads_history |= route->needs_history;
	if (step == STEP_BEGIN && route->options && route->options->group == &range_options)
		TRY(history_request_resolve(asked, exchange->arrived, &exchange->error));
	if (step == STEP_BEGIN && route->begin)
		return route->begin(exchange, exchange->options, &exchange->error);
	if (step == STEP_GATHER && route->gather)
		return route->gather(exchange, exchange->options, &exchange->error);
	if (step == STEP_FLUSH && (route->flushes || exchange->needs_sweep)) {
		timer_start(exchange->timer, FLUSH_TIMEOUT);
		if (exchange->needs_sweep)
			collector_link_send(exchange->server->link, FEED_SWEEP, 0, NULL, 0);
		collector_link_flush(exchange->server->link, &exchange->flush, on_flushed,
		                     exchange);
		return EXCHANGE_HELD;
	}
	if (step == STEP_ANSWER && route->answer) {
		exchange->job = (struct job){run_answer, advance, exchange};
		workers_submit(is_query(exchange) ? &exchange->listener->workers
		                                  : &exchange->listener->status_workers,
		               &exchange->job);
		return EXCHANGE_HELD;
	}
	return 0;
}

static void advance(void *context)
{
	struct exchange *exchange = context;

	while (exchange->status >= 0 && exchange->next != STEP_SEND) {
		int status = take_step(exchange, exchange->next++);
		if (status == EXCHANGE_HELD)
			return;
		exchange->status = status;
	}
	finish(exchange);
}

const struct route *route_find(const struct route *const *table, struct evhttp_request *request,
                               char **wildcard)
{
	while (*table && !request_path_matches(request, (*table)->path, wildcard))
		table++;
	return *table;
}

/* Returns 0, or the HTTP status of a refusal. Without the token nothing else is revealed. */
static int admit(struct exchange *exchange, const struct route *route, struct error *error)
{
	struct evhttp_request *request = exchange->request;
	enum evhttp_cmd_type method = evhttp_request_get_command(request);
	struct evkeyvalq *headers = evhttp_request_get_input_headers(request);

	if (exchange->is_remote)
		exchange->token = access_find_token(exchange->server->access,
		                                    evhttp_find_header(headers, "Authorization"));
	bool is_anonymous = exchange->is_remote && !exchange->token;
	exchange->connection->is_anonymous = is_anonymous;
	if (is_anonymous)
		add_header(exchange, "Connection", "close");
	if (request_head_size(request) > EMBER_MAX_REQUEST_HEAD)
		return fail(error, 431,
		            "the request line and headers are over 16 KB: shorten them");
	if (is_anonymous && !(route && route->is_public)) {
		exchange->listener->unauthorized++;
		add_header(exchange, "WWW-Authenticate", "Basic realm=\"ember\"");
		return fail(error, 401,
		            "a valid token is needed: send it as Authorization: Bearer, or as the "
		            "password of Basic");
	}
	if (!route)
		return fail(error, 404, "there is no such route: see emberd(8), or upgrade emberd");
	if (route->is_post ? method != EVHTTP_REQ_POST
	                   : method != EVHTTP_REQ_GET && method != EVHTTP_REQ_HEAD) {
		add_header(exchange, "Allow", route->is_post ? "POST" : "GET, HEAD");
		return fail(error, 405, "wrong method: use %s", route->is_post ? "POST" : "GET");
	}
	add_header(exchange, "Cross-Origin-Resource-Policy", "same-origin");
	if (request_is_cross_origin(request, route->is_post || route->starts_sampling))
		return fail(error, 403, CROSS_ORIGIN_REFUSAL);
	if (route->needs_history && !exchange->server->history)
		return fail(error, 422, "a standalone daemon keeps no history: use a capture");
	return 0;
}

void exchange_begin(struct connection *connection, struct evhttp_request *request)
{
	struct listener *listener = connection->listener;
	AUTO_FREE struct exchange *exchange = NEW(struct exchange);
	struct error error;

	*exchange = (struct exchange){.server = listener->server,
	                              .arrived = wall_now(),
	                              .is_remote = listener->is_remote,
	                              .listener = listener,
	                              .connection = connection,
	                              .request = request};
	const struct route *route = exchange->route =
		route_find(listener->server->routes, request, &exchange->wildcard);
	int refusal = admit(exchange, route, &error);
	if (refusal) {
		free(exchange->wildcard);
		reply_refuse(request, refusal, error.message);
		return;
	}

	reply_init(&exchange->reply, listener->server->loop, request);
	exchange->reply.wants_gzip = request_accepts_gzip(request);
	exchange->may_sum_addresses =
		strcasestr(request_header(request, "Prefer"), "sum-addresses");
	exchange->is_head = evhttp_request_get_command(request) == EVHTTP_REQ_HEAD;
	exchange->timer = evtimer_new(listener->server->loop, on_timer, exchange);
	exchange->socket = fcntl(connection->fd, F_DUPFD_CLOEXEC, 0);
	exchange->options = allocate(1, route->options_size);
	option_uses_init(route->options ?: no_uses, exchange->options);
	if (exchange->socket < 0)
		exchange->status =
			fail(&exchange->error, -EAGAIN,
		             "emberd is out of file descriptors: try again, or raise its "
		             "limit (LimitNOFILE)");
	else
		exchange->status = request_read_parameters(request, route->options ?: no_uses,
		                                           exchange->options, &exchange->error);
	connection->exchange = exchange;
	advance(TAKE(exchange));
}
