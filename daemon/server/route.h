/* A route of the HTTP interface. Each has a line in routes.c. */
#pragma once

#include <jansson.h>

#include "http/reply.h"
#include "http/workers.h"
#include "server/collector_link.h"
#include "store/history.h"

enum step {
	STEP_BEGIN,
	STEP_FLUSH,
	STEP_GATHER,
	STEP_ANSWER,
	STEP_SEND
};

/* One request, from its arrival to its answer. */
struct exchange {
	struct server *server;
	int64_t arrived; /* Since the Unix epoch. */
	bool is_remote;
	bool is_stale; /* The collector did not flush in time, so the latest samples are missing. */
	bool reads_history; /* As the route says, unless its begin step finds otherwise. */
	bool needs_sweep; /* The flush is also to bring the waits that have not ended. */
	bool may_sum_addresses; /* The client has no use for those of named frames. */
	char *wildcard; /* What '*' in the route's path stood for. */

	/* Results that one step passes to a later one. They are freed with the exchange. */
	struct profile *profile;
	size_t held; /* The bytes that captures_hold() charged for `profile`. */
	struct capture_copy *copy;
	json_t *json; /* This is the answer, unless exchange_stream was called. */

	/* For the event loop only. `connection` is NULL once the client has gone. */
	struct connection *connection;
	struct evhttp_request *request;
	int token; /* The number of the token that the client sent, from 1; 0 for none. */

	/* The rest is not for routes. */
	const struct route *route;
	struct listener *listener;
	void *options;
	enum step next;
	int status;
	struct error error;
	struct reply reply;
	bool is_head;

	struct event *timer;
	struct flush_wait flush;
	struct job job;
	int socket; /* A dup of the connection's socket, which stays valid for the worker. */
	struct event *hangup; /* Watches for the client leaving while the exchange is held. */
	void (*cancel)(void *context);
	void *cancel_context;

	/* For a query's worker. */
	bool must_be_small; /* No memory is left for streaming. */
	bool is_short_of_memory; /* If it fails, max_memory is the cause. */
	size_t working_bytes; /* An estimate of the memory that the format's writer uses. */
	size_t streaming_bytes; /* Its part of the listener's `admission.streaming_bytes`. */
};

/* A step returns this to stop the exchange until exchange_resume. */
#define EXCHANGE_HELD 1

/*
 * Returns 0, or -errno with a message: -EINVAL is 400, -EPERM 403, -ENOENT 404, -ERANGE, -E2BIG and
 * -ENOTSUP 422, -EBUSY 429, -EAGAIN 503, and all others 500.
 */
typedef int route_step(struct exchange *exchange, void *options, struct error *error);

struct route {
	const char *path; /* One '*' may stand for any text without a slash. */
	bool is_post;
	bool is_public; /* Needs no token. */
	bool needs_history;
	bool starts_sampling; /* A GET with a side effect, so links from other sites are refused. */

	size_t options_size; /* The size of the struct of parsed parameters that steps receive. */
	const struct option_use *options; /* If HISTORY_OPTIONS is first, the range is resolved. */

	/* In this order. Each may be left out. */
	route_step *begin; /* On the event loop. */
	bool flushes; /* Waits until every sample up to now has arrived. */
	route_step *gather; /* On the event loop. */
	route_step *answer; /* On a worker thread, where it may take long, and may run twice. */
};

extern const struct route *const routes[]; /* Ends with NULL. */

/* NULL if the path has no route. `wildcard` is the caller's to free. */
const struct route *route_find(const struct route *const *table, struct evhttp_request *request,
                               char **wildcard);

/*
 * Where a step writes an answer that is not JSON. A binary one is taken to be compressed already.
 * In the answer step, writing waits for the client, and gets an error once that has gone.
 */
FILE *exchange_stream(struct exchange *exchange, const char *content_type, bool is_binary);
/* Sets the Ember-Warning header, for formats without notes. Call it before exchange_stream(). */
void exchange_warn(struct exchange *exchange, const char *text);

/* As history_query, and counts a refusal that max_memory causes. */
int exchange_query_history(struct exchange *exchange, const struct history_query *query,
                           struct profile **ret, struct error *error);

/* Downsamples until any format can be written in the memory slot, which `ways` profiles share. */
int exchange_fit(struct exchange *exchange, struct profile *profile, bool by_row, size_t ways,
                 struct error *error);

/*
 * Whether the body must be written again. Either this pass only measured it for an HTTP/1.0 client,
 * which needs the length first. Or no memory is left for streaming, and this call has downsampled
 * the exchange's profile, and `other` unless that is NULL.
 */
bool exchange_must_rewrite(struct exchange *exchange, struct profile *other);

/* The rest is for the event loop. */

/*
 * Both return EXCHANGE_HELD. If the client leaves meanwhile, the exchange ends, after a call of
 * `cancel` with `context`.
 */
int exchange_hold(struct exchange *exchange, void (*cancel)(void *context), void *context);
int exchange_sleep(struct exchange *exchange, int64_t duration);
/* Goes on as if the step had returned `status`. The exchange may be gone when this returns. */
void exchange_resume(struct exchange *exchange, int status, const struct error *error);
