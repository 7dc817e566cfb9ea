#include "export/client.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/http.h>
#include <netdb.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <time.h>

#include "base/library_cleanup.h"
#include "base/text.h"
#include "base/timer.h"
#include "base/tls_client.h"
#include "ember/version.h"
#include "export/tunnel.h"

#define MAX_REPLY_SIZE (64 * KIB)
#define MAX_QUOTED 200
#define MAX_RETRY_SECONDS 300

void export_client_hang_up(struct export_client *client)
{
	if (!client->connection)
		return;
	evhttp_connection_free(TAKE(client->connection));
	/* libevent closes the socket only when the loop next runs. */
	event_base_loop(client->loop, EVLOOP_NONBLOCK);
}

static int find_address(const struct export_client *client, const char *host,
                        char address[static NI_MAXHOST], struct error *error)
{
	AUTO(freeaddrinfo) struct addrinfo *found = NULL;
	int code = getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
	unsigned count = 0;

	if (code != 0)
		return fail(error, -EHOSTUNREACH, "cannot look up %s (%s)", host,
		            gai_strerror(code));
	for (const struct addrinfo *each = found; each; each = each->ai_next)
		count++;

	const struct addrinfo *chosen = found;
	for (unsigned skip = client->failed_connections % count; skip > 0; skip--)
		chosen = chosen->ai_next;
	getnameinfo(chosen->ai_addr, chosen->ai_addrlen, address, NI_MAXHOST, NULL, 0,
	            NI_NUMERICHOST);
	return 0;
}

static int prepare_connection(struct export_client *client, const struct destination *destination,
                              struct error *error)
{
	const struct endpoint *peer =
		destination->proxy.host ? &destination->proxy : &destination->backend;
	struct bufferevent *stream = NULL;
	char address[NI_MAXHOST] = "";

	TRY(find_address(client, peer->host, address, error));
	if (destination->tls && !(stream = tls_client_stream(client->loop, destination->tls,
	                                                     destination->backend.host)))
		return fail(error, -ENOMEM, "OpenSSL cannot start a session");
	client->connection = evhttp_connection_base_bufferevent_new(client->loop, NULL, stream,
	                                                            address, peer->port);
	evhttp_connection_set_timeout(client->connection, destination->timeout / SECOND + 1);
	evhttp_connection_set_max_headers_size(client->connection, MAX_REPLY_SIZE);
	evhttp_connection_set_max_body_size(client->connection, MAX_REPLY_SIZE);
	return 0;
}

struct call {
	struct export_client *client;
	const struct destination *destination;
	struct export_reply reply;
	bool is_first, is_done, may_reuse;
};

static void explain_silence(struct call *call)
{
	struct bufferevent *stream = evhttp_connection_get_bufferevent(call->client->connection);
	SSL *session = bufferevent_openssl_get_ssl(stream);
	long result = session ? SSL_get_verify_result(session) : X509_V_OK;
	const char *reason =
		session ? ERR_reason_error_string(bufferevent_get_openssl_error(stream)) : NULL;

	if (result != X509_V_OK)
		fail(&call->reply.error, 0, "its certificate is not trusted (%s)",
		     X509_verify_cert_error_string(result));
	else if (reason)
		fail(&call->reply.error, 0, "TLS failed (%s)", reason);
	else
		fail(&call->reply.error, 0, "the connection was refused or broken");
}

/* The header holds seconds or a date. */
static int64_t read_retry_after(const char *text)
{
	struct tm date = {0};
	int64_t seconds = 0;

	if (strptime(text, "%a, %d %b %Y %H:%M:%S GMT", &date))
		seconds = timegm(&date) - wall_now() / SECOND;
	else if (!parse_integer(text, &seconds))
		return 0;
	return MIN(MAX(seconds, 0), MAX_RETRY_SECONDS) * SECOND;
}

static void read_reply(struct call *call, struct evhttp_request *request)
{
	struct evkeyvalq *headers = evhttp_request_get_input_headers(request);
	struct evbuffer *body = evhttp_request_get_input_buffer(request);
	size_t size = evbuffer_get_length(body);
	const char *text = size ? (const char *)evbuffer_pullup(body, -1) : "";
	json_auto_t *json = json_loadb(text, size, 0, NULL);
	struct export_answer answer = call->destination->exporter->read_answer(
		call->reply.status, (const uint8_t *)text, size);
	const char *message = answer.message ?: json_string_value(json_object_get(json, "message"));
	char quoted[MAX_QUOTED];

	while (size > 0 && strchr(" \r\n", text[size - 1]))
		size--;
	text_clean(quoted, sizeof(quoted), message ?: text, message ? strlen(message) : size);
	fail(&call->reply.error, 0, "HTTP %d%s%s", call->reply.status, *quoted ? ": " : "", quoted);
	free(answer.message);
	/*
	 * Only the message tells a rate limit from Pyroscope's other limits. Over OTLP, Pyroscope
	 * 1.x reports it with status 500.
	 */
	call->reply.outcome = (call->reply.status == 429 || call->reply.status == 500) &&
	                                      strcasestr(quoted, "rate limit")
	                              ? EXPORT_RATE_LIMITED
	                              : answer.outcome;
	call->reply.retry_after =
		read_retry_after(evhttp_find_header(headers, "Retry-After") ?: "");
	call->may_reuse = strcasecmp(evhttp_find_header(headers, "Connection") ?: "", "close") != 0;
}

static void on_reply(struct evhttp_request *request, void *context)
{
	struct call *call = context;

	call->reply.status = request ? evhttp_request_get_response_code(request) : 0;
	if (call->reply.status)
		read_reply(call, request);
	else
		explain_silence(call);
	call->is_done = true;
	event_base_loopbreak(call->client->loop);
}

static void on_timeout(evutil_socket_t fd, short what, void *loop)
{
	event_base_loopbreak(loop);
}

static void add_headers(struct evkeyvalq *headers, const struct destination *destination)
{
	evhttp_add_header(headers, "Host", destination->backend.authority);
	evhttp_add_header(headers, "User-Agent", "ember/" EMBER_VERSION);
	for (size_t i = 0; i < destination->headers.count; i++)
		evhttp_add_header(headers, destination->headers.items[i].key,
		                  destination->headers.items[i].value);
	/* Not with TLS: the header would go through the tunnel, to the backend. */
	if (destination->proxy.credentials && !destination->tls) {
		AUTO_FREE char *secret = basic_authorization(destination->proxy.credentials);
		evhttp_add_header(headers, "Proxy-Authorization", secret);
	}
}

/* Sends CONNECT after the request has made its socket, but before the loop runs and starts TLS. */
static int open_tunnel(struct call *call)
{
	struct export_client *client = call->client;

	return tunnel_connect(
		bufferevent_getfd(evhttp_connection_get_bufferevent(client->connection)),
		call->destination, monotonic_now() + call->destination->timeout,
		&client->is_stopping, &call->reply.error);
}

static void perform(struct call *call, const struct export_batch *batch)
{
	struct export_client *client = call->client;
	const struct destination *destination = call->destination;
	bool has_proxy = destination->proxy.host;
	AUTO_FREE char *target =
		has_proxy && !destination->tls
			? format_text("http://%s%s", destination->backend.authority,
	                              destination->path)
			: copy_text(destination->path);
	struct evhttp_request *request = evhttp_request_new(on_reply, call);
	/* libevent's own timeout starts afresh with every byte. */
	AUTO(event_free)
	struct event *deadline = evtimer_new(client->loop, on_timeout, client->loop);

	add_headers(evhttp_request_get_output_headers(request), destination);
	destination->exporter->fill_request(request, destination, batch);
	timer_start(deadline, destination->timeout);
	if (evhttp_make_request(client->connection, request, EVHTTP_REQ_POST, target) < 0) {
		fail(&call->reply.error, 0, "cannot open a connection");
		return;
	}
	if (!call->is_done && call->is_first && has_proxy && destination->tls &&
	    open_tunnel(call) < 0)
		return;
	if (!call->is_done)
		event_base_dispatch(client->loop);
	if (!call->is_done)
		fail(&call->reply.error, 0, "no answer came within %s",
		     format_duration(destination->timeout).text);
}

static struct call try_once(struct export_client *client, const struct destination *destination,
                            const struct export_batch *batch)
{
	struct call call = {client, destination, .is_first = !client->connection};

	if (!call.is_first || prepare_connection(client, destination, &call.reply.error) == 0)
		perform(&call, batch);
	if (destination->proxy.host && call.reply.outcome != EXPORT_ACCEPTED)
		fail(&call.reply.error, 0, "through the proxy %s, %s", destination->proxy.authority,
		     call.reply.error.message);
	client->failed_connections += call.is_first && call.reply.status == 0;
	/* libevent would reconnect by itself, but with the old TLS session, which is unusable. */
	if (!call.may_reuse || call.reply.status / 100 != 2)
		export_client_hang_up(client);
	ERR_clear_error();
	return call;
}

struct export_reply export_client_send(struct export_client *client,
                                       const struct destination *destination,
                                       const struct export_batch *batch)
{
	struct call call = try_once(client, destination, batch);

	/* Some proxies close a connection after each answer, and do not say so. */
	if (!call.is_first && call.is_done && call.reply.status == 0 && !client->is_stopping)
		call = try_once(client, destination, batch);
	return call.reply;
}
