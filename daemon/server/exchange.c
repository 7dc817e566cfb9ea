#include "server/exchange.h"

#include <event2/http.h>
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>

#include "base/budget.h"
#include "profile/coarsen.h"
#include "server/access.h"
#include "server/allowance.h"
#include "server/captures.h"
#include "server/reply.h"
#include "server/request.h"
#include "server/web/origin.h"

#define FLUSH_PATIENCE (5 * SECOND)
#define MAX_UNSENT_BYTES (256 * MIB)
/* The kernel takes this much from us whether or not the client reads. */
#define SOCKET_SIZED_BODY (64 * KIB)

enum step {
	STEP_BEGIN,
	STEP_FLUSH,
	STEP_GATHER,
	STEP_ANSWER,
	STEP_SEND
};

struct exchange_state {
	const struct route *route;
	struct listener *listener;
	void *options;
	enum step next;
	int status;
	struct error error;
	bool wants_gzip;
	struct reply reply;
	size_t unsent; /* What the listener counts for the reply until that is handed to it. */

	struct event *timer;
	struct flush_wait flush;
	struct job job;
	int socket; /* A descriptor of our own, which stays valid for the worker. */
	struct event *hangup; /* While it is held. */
	void (*cancel)(void *context);
	void *cancel_context;
};

static const struct option_use no_uses[] = {{0}};

static void advance(struct exchange *exchange);

static int http_status_of(int status)
{
	static const struct {
		int status, http_status;
	} table[] = {{-EINVAL, 400}, {-EPERM, 403},   {-ENOENT, 404}, {-ERANGE, 422},
	             {-E2BIG, 422},  {-ENOTSUP, 422}, {-EBUSY, 429},  {-EAGAIN, 503}};

	for (size_t i = 0; i < ARRAY_LENGTH(table); i++)
		if (table[i].status == status)
			return table[i].http_status;
	return 500;
}

FILE *exchange_stream(struct exchange *exchange, const char *content_type, bool is_binary)
{
	return reply_open(&exchange->state->reply, content_type, is_binary);
}

bool exchange_must_rewrite(struct exchange *exchange, struct profile *other)
{
	double fullness = reply_fullness(&exchange->state->reply);

	if (fullness <= 1)
		return false;

	bool has_changed = other && profile_coarsen(other, 0.9 / fullness);
	return profile_coarsen(exchange->profile, 0.9 / fullness) || has_changed;
}

void *exchange_options(struct exchange *exchange)
{
	return exchange->state->options;
}

void exchange_add_header(struct exchange *exchange, const char *name, const char *value)
{
	evhttp_add_header(evhttp_request_get_output_headers(exchange->request), name, value);
}

int exchange_permit_probes(const struct exchange *exchange, const char *what, struct error *error)
{
	if (!exchange->is_remote || exchange->server->settings->remote.allow_probes)
		return 0;
	return fail(
		error, -EPERM,
		"%s touches the profiled process, so it is refused over TCP: use ssh://, or set "
		"allow_probes in [remote]",
		what);
}

/* On TCP a client that has only stopped sending looks just like one that has gone. */
static bool client_has_gone(const struct exchange *exchange, bool is_suspicious)
{
	struct pollfd socket = {exchange->state->socket,
	                        is_suspicious && exchange->is_remote ? POLLRDHUP : 0};

	return poll(&socket, 1, 0) > 0;
}

static void give_up(struct exchange *exchange)
{
	struct exchange_state *state = exchange->state;

	if (state->cancel)
		state->cancel(state->cancel_context);
	exchange_resume(
		exchange, -EAGAIN,
		&(struct error){"the connection was closed: keep it open until the answer"});
}

static void on_hangup(evutil_socket_t fd, short what, void *context)
{
	struct exchange *exchange = context;

	if (!exchange->connection || client_has_gone(exchange, true))
		give_up(exchange);
}

void exchange_lose_connection(struct exchange *exchange)
{
	exchange->connection = NULL;
	if (exchange->state->hangup)
		event_active(exchange->state->hangup, EV_READ, 0);
}

int exchange_hold(struct exchange *exchange, void (*cancel)(void *context), void *context)
{
	struct exchange_state *state = exchange->state;

	state->cancel = cancel;
	state->cancel_context = context;
	/* evhttp does not read meanwhile. By edge, since a pipelined request stays unread. */
	state->hangup = event_new(exchange->server->loop, state->socket,
	                          EV_READ | EV_ET | EV_PERSIST, on_hangup, exchange);
	event_add(state->hangup, NULL);
	return EXCHANGE_HELD;
}

int exchange_sleep(struct exchange *exchange, int64_t duration)
{
	timer_start(exchange->state->timer, duration);
	return exchange_hold(exchange, NULL, NULL);
}

void exchange_resume(struct exchange *exchange, int status, const struct error *error)
{
	struct exchange_state *state = exchange->state;

	if (state->hangup)
		event_free(TAKE(state->hangup));
	event_del(state->timer);
	collector_link_cancel_flush(exchange->server->link, &state->flush);
	state->status = status;
	if (status < 0)
		state->error = *error;
	advance(exchange);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
	struct exchange *exchange = context;

	exchange->is_stale = exchange->state->flush.serial != 0;
	exchange_resume(exchange, 0, NULL);
}

static void on_flushed(void *exchange)
{
	exchange_resume(exchange, 0, NULL);
}

/* No route can forget to ask, and pass off what a pattern gave up on as not selected. */
static int check_patterns(struct exchange_state *state)
{
	for (const struct option_use *use = state->route->options ?: no_uses; use->group; use++)
		TRY(patterns_check(use->group, (char *)state->options + use->offset,
		                   &state->error));
	return 0;
}

static void complete_reply(struct exchange *exchange)
{
	struct exchange_state *state = exchange->state;

	state->status = check_patterns(state) ?: state->status;
	if (exchange->json && !state->reply.content_type)
		reply_set_json(&state->reply, exchange->json);
	profile_destroy(TAKE(exchange->profile));
	json_decref(TAKE(exchange->json));
	captures_release(exchange->server->captures, exchange->held);
	exchange->held = 0;
	if (state->status >= 0 && reply_fullness(&state->reply) > 1) {
		concessions.answers_refused++;
		state->status =
			fail(&state->error, -E2BIG,
		             "the answer is too large for the daemon's memory: ask for less, "
		             "or " RAISE_THE_CEILING);
	}
	if (state->status < 0)
		reply_deinit(&state->reply);
	reply_close(&state->reply, state->wants_gzip);
}

static void answer_within_ceiling(struct exchange *exchange)
{
	struct exchange_state *state = exchange->state;
	bool has_room = allowance_await_room(state->listener);

	state->reply.limit = has_room ? allowance_for_body() : SOCKET_SIZED_BODY;
	/* A capture cannot be asked for again, so it gets a small answer rather than none. */
	if (has_room || exchange->profile)
		state->status = state->route->answer(exchange, state->options, &state->error);
	else
		state->status = fail(&state->error, -EAGAIN,
		                     "too many answers are waiting to be read: try again, "
		                     "or " RAISE_THE_CEILING);
	if (state->status == -EAGAIN || state->status == -E2BIG)
		concessions.answers_refused++;
	else if (exchange->profile && profile_was_coarsened(exchange->profile))
		concessions.answers_coarsened++;
	complete_reply(exchange);
	state->unsent = state->reply.size;
	state->listener->unsent_bytes += state->unsent;
	if (has_room)
		state->listener->answered_at = monotonic_now();
	malloc_trim(0);
	allowance_leave_room();
}

static void run_answer(void *context)
{
	struct exchange *exchange = context;
	struct exchange_state *state = exchange->state;

	if (client_has_gone(exchange, false))
		state->status = fail(&state->error, -EAGAIN, "the client has gone");
	else if (budget_ceiling() && (exchange->profile || state->route->needs_history))
		answer_within_ceiling(exchange);
	else if (state->listener->unsent_bytes > MAX_UNSENT_BYTES)
		state->status = fail(&state->error, -EAGAIN,
		                     "too many answers are waiting to be read: try again");
	else
		state->status = state->route->answer(exchange, state->options, &state->error);
	complete_reply(exchange);
	malloc_trim(0);
}

static void on_answered(void *exchange)
{
	advance(exchange);
}

static void finish(struct exchange *exchange)
{
	struct exchange_state *state = exchange->state;

	complete_reply(exchange);
	if (exchange->connection)
		exchange->connection->exchange = NULL;
	if (state->status < 0)
		reply_refuse(state->listener, exchange->request, http_status_of(state->status),
		             state->error.message);
	else
		reply_send(&state->reply, state->listener, exchange->request,
		           exchange->http_status);
	state->listener->unsent_bytes -= state->unsent;
	option_uses_deinit(state->route->options ?: no_uses, state->options);
	reply_deinit(&state->reply);
	event_free(state->timer);
	close(state->socket);
	free(state->options);
	free(state);
	free(exchange->wildcard);
	free(exchange);
}

static int take_step(struct exchange *exchange, enum step step)
{
	struct exchange_state *state = exchange->state;
	const struct route *route = state->route;

	if (step == STEP_BEGIN && route->begin)
		return route->begin(exchange, state->options, &state->error);
	if (step == STEP_GATHER && route->gather)
		return route->gather(exchange, state->options, &state->error);
	if (step == STEP_FLUSH && route->flushes) {
		timer_start(state->timer, FLUSH_PATIENCE);
		collector_link_flush(exchange->server->link, &state->flush, on_flushed, exchange);
		return EXCHANGE_HELD;
	}
	if (step == STEP_ANSWER && route->answer) {
		state->job = (struct job){run_answer, on_answered, exchange};
		workers_submit(&state->listener->workers, &state->job);
		return EXCHANGE_HELD;
	}
	return 0;
}

static void advance(struct exchange *exchange)
{
	struct exchange_state *state = exchange->state;

	while (state->status >= 0 && state->next != STEP_SEND) {
		int status = take_step(exchange, state->next++);
		if (status == EXCHANGE_HELD)
			return;
		state->status = status;
	}
	finish(exchange);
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
	bool is_stranger = exchange->is_remote && !exchange->token;
	exchange->connection->is_stranger = is_stranger;
	if (is_stranger)
		exchange_add_header(exchange, "Connection", "close");
	if (request_head_size(request) > EMBER_MAX_REQUEST_HEAD)
		return fail(error, 431,
		            "the request line and headers are over 16 KB: shorten them");
	if (is_stranger && !(route && route->is_public)) {
		exchange->connection->listener->unauthorized++;
		exchange_add_header(exchange, "WWW-Authenticate", "Basic realm=\"ember\"");
		return fail(error, 401,
		            "a valid token is needed: send it as Authorization: Bearer, or as the "
		            "password of Basic");
	}
	if (!route)
		return fail(error, 404, "there is no such route: see emberd(8), or upgrade emberd");
	if (route->is_post ? method != EVHTTP_REQ_POST
	                   : method != EVHTTP_REQ_GET && method != EVHTTP_REQ_HEAD) {
		exchange_add_header(exchange, "Allow", route->is_post ? "POST" : "GET, HEAD");
		return fail(error, 405, "wrong method: use %s", route->is_post ? "POST" : "GET");
	}
	exchange_add_header(exchange, "Cross-Origin-Resource-Policy", "same-origin");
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
	                              .http_status = HTTP_OK,
	                              .connection = connection,
	                              .request = request};
	const struct route *route = request_find_route(request, &exchange->wildcard);
	int refusal = admit(exchange, route, &error);
	if (refusal) {
		free(exchange->wildcard);
		reply_refuse(listener, request, refusal, error.message);
		return;
	}

	struct exchange_state *state = exchange->state = NEW(struct exchange_state);
	state->route = route;
	state->listener = listener;
	state->wants_gzip = request_accepts_gzip(request);
	state->timer = evtimer_new(listener->server->loop, on_timer, exchange);
	state->socket = fcntl(connection->fd, F_DUPFD_CLOEXEC, 0);
	state->options = allocate(1, route->options_size);
	option_uses_init(route->options ?: no_uses, state->options);
	if (state->socket < 0)
		state->status = fail(&state->error, -EAGAIN, "out of descriptors: try again");
	else
		state->status = request_read_parameters(request, route->options ?: no_uses,
		                                        state->options, &state->error);
	connection->exchange = exchange;
	advance(TAKE(exchange));
}
