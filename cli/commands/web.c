/*
 * Serves the viewer on a loopback port, and answers its API requests from a daemon or from saved
 * profiles. The token is the first part of every path, because a cookie would also be sent to every
 * other port of the loopback address.
 */
#include <arpa/inet.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <event2/thread.h>
#include <fcntl.h>
#include <openssl/crypto.h>
#include <poll.h>
#include <signal.h>
#include <sys/random.h>

#include "base/library_cleanup.h"
#include "base/text.h"
#include "commands/web_files.h"
#include "ember/limits.h"
#include "http/origin.h"
#include "http/reply.h"
#include "http/workers.h"
#include "viewer/assets.h"

#define TOKEN_BYTES 16
#define HTTP_FORBIDDEN 403
#define HTTP_BAD_GATEWAY 502

struct web_options {
	int64_t port;
	struct saved_options saved;
};

static const struct option_group web_group = {
	"Where to listen",
	(const struct option_spec[]){
		{"port", .argument = "PORT", .help = "on 127.0.0.1 (default: any free port)",
                 .type = &option_integer, .max = UINT16_MAX},
		{0},
	},
};

struct relay {
	struct client *client;
	/* If not NULL, requests are answered from these files, and `client` is not open. */
	const struct web_files *files;
	char prefix[2 * TOKEN_BYTES + sizeof("//")];
	struct workers workers; /* A single thread, so that ssh needs only one login. */
};

struct question {
	struct job job;
	const struct relay *relay;
	struct request request;
	int socket; /* A dup of the browser's socket, which stays valid for the worker. */
	int status;
	struct error error;
	struct reply reply;
	char *content_type;
};

DEFINE_CLEANUP(struct event_base *, event_base_free)
DEFINE_CLEANUP(struct evhttp *, evhttp_free)

static void send_asset(struct evhttp_request *request, struct relay *relay, const char *name)
{
	const struct asset *asset = asset_named(name);
	struct reply reply;

	if (!asset)
		return reply_refuse(request, HTTP_NOTFOUND,
		                    "there is no such page: open the URL as printed");
	reply_init(&reply, relay->workers.loop, request);
	add_page_policy(evhttp_request_get_output_headers(request));
	/* The path holds a token that is new at each start, so it can be cached as immutable. */
	if (!text_equal(name, PAGE_NAME))
		evhttp_add_header(evhttp_request_get_output_headers(request), "Cache-Control",
		                  "private, max-age=86400, immutable");
	asset_write(asset, reply_open(&reply, asset_content_type(asset), false));
	reply_send(&reply);
	reply_deinit(&reply);
}

static FILE *open_body(void *context, const char *content_type)
{
	struct question *question = context;
	bool can_stream = !question->job.has_no_thread && reply_can_use_chunks(&question->reply);

	question->content_type = copy_text(content_type ?: "application/octet-stream");
	question->reply.on_part = can_stream ? reply_send_part : NULL;
	question->reply.context = &question->reply;
	return reply_open(&question->reply, question->content_type, true);
}

static void find_answer(void *context)
{
	struct question *question = context;
	const struct relay *relay = question->relay;

	/* Skip a request that the page has cancelled, as it does when the user moves on. */
	if (poll(&(struct pollfd){question->socket, POLLRDHUP}, 1, 0) > 0)
		question->status = fail(&question->error, -EPIPE,
		                        "the connection was closed: keep it open until the answer");
	else if (relay->files)
		question->status = web_files_answer(relay->files, question->request.path,
		                                    &question->reply, &question->error);
	else
		question->status =
			client_fetch(relay->client, &question->request, &question->error);
	reply_close(&question->reply);
}

static void on_browser_gone(struct evhttp_connection *connection, void *context)
{
	reply_abandon(&((struct question *)context)->reply);
}

static int status_of_failure(const struct question *question)
{
	if (question->relay->files)
		return question->status == -ENODATA || question->status == -EBADMSG
		               ? http_status_of(-ENOTSUP)
		               : http_status_of(question->status);

	int status = (int)question->relay->client->hosts.items->http_status;
	/* A 401 becomes a 502, since the browser has no credentials to offer. */
	return status >= HTTP_BADREQUEST && status != 401 ? status : HTTP_BAD_GATEWAY;
}

static void send_answer(void *context)
{
	AUTO_FREE struct question *question = context;
	AUTO_CLOSE int socket = question->socket;
	struct reply *answer = &question->reply;
	struct evhttp_connection *connection = evhttp_request_get_connection(answer->request);

	if (connection)
		evhttp_connection_set_closecb(connection, NULL, NULL);
	if (question->status < 0)
		reply_fail(answer, status_of_failure(question), question->error.message);
	else
		reply_send(answer);
	reply_deinit(answer);
	free(question->content_type);
}

static void pass_on(struct evhttp_request *request, struct relay *relay, const char *path)
{
	struct question *question = NEW(struct question);
	struct evhttp_connection *connection = evhttp_request_get_connection(request);
	struct bufferevent *stream = evhttp_connection_get_bufferevent(connection);
	struct evkeyvalq *headers = evhttp_request_get_output_headers(request);

	*question = (struct question){
		{find_answer, send_answer, question},
		relay,
		{path, .retry_failed = true, .open_body = open_body, .context = question,
	         .post = evhttp_request_get_command(request) == EVHTTP_REQ_POST},
		fcntl(bufferevent_getfd(stream), F_DUPFD_CLOEXEC, 0),
	};
	reply_init(&question->reply, relay->workers.loop, request);
	/* Sandbox the reply: a script from a remote host could read the token in the URL. */
	evhttp_add_header(headers, "Content-Security-Policy",
	                  "sandbox allow-downloads; default-src 'none'; style-src 'unsafe-inline'");
	evhttp_connection_set_closecb(connection, on_browser_gone, question);
	bufferevent_set_timeouts(stream, NULL, &(struct timeval){STALLED_READER_TIME / SECOND});
	workers_submit(&relay->workers, &question->job);
}

/* Guards against DNS rebinding. Any port will do, since ssh -L changes it. */
static bool is_loopback_name(const char *host)
{
	static const char *const names[] = {"127.0.0.1", "localhost", "[::1]"};

	for (size_t i = 0; host && i < ARRAY_LENGTH(names); i++) {
		size_t length = strlen(names[i]);
		if (strncasecmp(host, names[i], length) == 0 &&
		    (!host[length] || host[length] == ':'))
			return true;
	}
	return false;
}

static void on_request(struct evhttp_request *request, void *context)
{
	struct relay *relay = context;
	const char *target = evhttp_request_get_uri(request);
	size_t length = strlen(relay->prefix);

	evhttp_add_header(evhttp_request_get_output_headers(request),
	                  "Cross-Origin-Resource-Policy", "same-origin");
	if (!is_loopback_name(
		    evhttp_find_header(evhttp_request_get_input_headers(request), "Host")))
		return reply_refuse(
			request, HTTP_FORBIDDEN,
			"only 127.0.0.1 and localhost are served: open the URL as printed");
	if (strlen(target) < length || CRYPTO_memcmp(target, relay->prefix, length) != 0)
		return reply_refuse(
			request, HTTP_FORBIDDEN,
			"the token is missing or old: open the URL that emberctl web printed");
	const char *path = target + length - 1;
	bool is_question = text_starts_with(path, "/v1/");
	if (request_is_cross_origin(request, is_question))
		reply_refuse(request, HTTP_FORBIDDEN, CROSS_ORIGIN_REFUSAL);
	else if (is_question)
		pass_on(request, relay, path);
	else if (text_starts_with(path, "/viewer/"))
		send_asset(request, relay, text_basename(path));
	else
		send_asset(request, relay, text_equal(path, "/") ? PAGE_NAME : "");
}

static int make_prefix(struct relay *relay, struct error *error)
{
	unsigned long long random[TOKEN_BYTES / sizeof(long long)];

	if (getrandom(random, sizeof(random), 0) != sizeof(random))
		return fail(error, -EIO, "getrandom() is refused: allow it in this sandbox");
	snprintf(relay->prefix, sizeof(relay->prefix), "/%016llx%016llx/", random[0], random[1]);
	return 0;
}

/* Returns the port. */
static int listen_on(struct event_base *loop, struct evhttp *http, int port, struct error *error)
{
	struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
	socklen_t size = sizeof(address);
	AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (evutil_make_listen_socket_reuseable(fd) < 0 ||
	    bind(fd, (struct sockaddr *)&address, size) < 0 || listen(fd, SOMAXCONN) < 0 ||
	    getsockname(fd, (struct sockaddr *)&address, &size) < 0)
		return fail(error, -EIO, "cannot listen on 127.0.0.1:%d (%s): give another --port",
		            port, strerror(errno));
	/* As evhttp_accept_socket, but close-on-exec, so that ssh inherits no connections. */
	evhttp_bind_listener(http, evconnlistener_new(loop, NULL, NULL,
	                                              LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC,
	                                              0, take_fd(&fd)));
	return ntohs(address.sin_port);
}

static void on_signal(evutil_socket_t number, short what, void *loop)
{
	event_base_loopbreak(loop);
}

static int reach_daemon(struct invocation *call, struct error *error)
{
	for (size_t i = 0; i < call->arguments.given.count; i++) {
		const struct given_option *given = &call->arguments.given.items[i];
		if (given->group == &read_options_group || given->group == &symbols_options_group)
			return fail(error, -EINVAL,
			            "--%s is for saved profiles: name a file, or leave it out",
			            given->spec->name);
	}
	TRY(client_open(&call->client, error));
	if (call->client.hosts.count > 1)
		return fail(error, -EINVAL, "the viewer shows one host: give one --host");
	return client_fetch_json(&call->client, &(struct request){"/v1/status"}, error);
}

static int run(struct invocation *call, void *untyped, struct error *error)
{
	const struct web_options *options = untyped;
	struct relay relay = {&call->client};
	AUTO_REQUEST struct request state = {0};
	AUTO(web_files_destroy) struct web_files *files = NULL;

	TRY(call->arguments.operands.count ? web_files_create(call, &options->saved, &files, error)
	                                   : reach_daemon(call, error));
	relay.files = files;
	TRY(make_prefix(&relay, error));

	evthread_use_pthreads();
	AUTO(event_base_free) struct event_base *loop = event_base_new();
	AUTO(evhttp_free) struct evhttp *http = evhttp_new(loop);
	AUTO(event_free) struct event *interrupt = evsignal_new(loop, SIGINT, on_signal, loop);
	AUTO(event_free) struct event *terminate = evsignal_new(loop, SIGTERM, on_signal, loop);
	int port = listen_on(loop, http, options->port, error);
	TRY(port);
	relay.workers = (struct workers){loop, 1};
	evhttp_set_gencb(http, on_request, &relay);
	evhttp_set_allowed_methods(http, EVHTTP_REQ_GET | EVHTTP_REQ_POST);
	evhttp_set_max_headers_size(http, EMBER_MAX_REQUEST_HEAD);
	evhttp_set_max_body_size(http, 0);
	event_add(interrupt, NULL);
	event_add(terminate, NULL);
	signal(SIGPIPE, SIG_IGN);

	/* Put the selectors in the page's URL, except for files, which were filtered when read. */
	if (!files)
		request_forward(&state, call, NULL);
	printf("http://127.0.0.1:%d%s%s%s\n", port, relay.prefix, state.query.size ? "#" : "",
	       buffer_text(&state.query));
	fflush(stdout);
	say(call, "Open this URL to see %s. Whoever has it can %s, until Ctrl-C.",
	    files ? "the profiles" : call->client.hosts.items->name,
	    files ? "read them" : "ask the daemon as you");
	event_base_dispatch(loop);
	if (relay.workers.running)
		on_browser_gone(NULL, relay.workers.running->context);
	workers_wait(&relay.workers, INT64_MAX);
	return 0;
}

const struct command web_command = {
	.name = "web",
	.summary = "the viewer, on a loopback port",
	.usage = "[FILE]... [--port PORT] [SELECT]",
	.description =
		"Serves the viewer for a local or remote daemon until Ctrl-C, and prints its URL,\n"
		"which holds a secret token. A selector sets the filters that the page opens "
		"with.\n"
		"With files that render reads, it shows those and needs no "
		"daemon.\n",
	.examples = "  emberctl web\n"
		    "  emberctl web --host ssh://web1 --unit api\n"
		    "  emberctl web before.pprof after.pprof\n"
		    "  emberctl web --port 8080\n",
	.options_size = sizeof(struct web_options),
	.options =
		(const struct option_use[]){
			{&web_group, offsetof(struct web_options, port)},
			{&selector_options, offsetof(struct web_options, saved.selector)},
			{&read_options_group, offsetof(struct web_options, saved.read)},
			{&symbols_options_group, offsetof(struct web_options, saved)},
			{0},
		},
	.max_operands = SIZE_MAX,
	.run = run,
};
