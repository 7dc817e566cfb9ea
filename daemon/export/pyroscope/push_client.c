#include "export/pyroscope/push_client.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/http.h>
#include <netdb.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <xxhash.h>

#include "base/library_cleanup.h"
#include "base/text.h"
#include "base/timer.h"
#include "ember/version.h"
#include "export/pyroscope/push.pb-c.h"

#define MAX_REPLY_SIZE (64 * KIB)
#define MAX_QUOTED 200

void push_client_hang_up(struct push_client *client)
{
	if (!client->connection)
		return;
	evhttp_connection_free(TAKE(client->connection));
	/* The socket is closed from the loop. */
	event_base_loop(client->loop, EVLOOP_NONBLOCK);
}

static int find_address(const struct push_client *client, const struct push_target *target,
                        char address[static NI_MAXHOST], struct error *error)
{
	AUTO(freeaddrinfo) struct addrinfo *found = NULL;
	int code = getaddrinfo(target->host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM},
	                       &found);
	unsigned count = 0;

	if (code != 0)
		return fail(error, -EHOSTUNREACH, "cannot look up %s (%s)", target->host,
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

static int prepare_connection(struct push_client *client, const struct push_target *target,
                              struct error *error)
{
	struct bufferevent *stream = NULL;
	char address[NI_MAXHOST] = "";

	TRY(find_address(client, target, address, error));
	if (target->tls) {
		SSL *session = SSL_new(target->tls);
		if (session && !text_equal(address, target->host))
			SSL_set_tlsext_host_name(session, target->host);
		if (session)
			stream = bufferevent_openssl_socket_new(
				client->loop, -1, session, BUFFEREVENT_SSL_CONNECTING,
				BEV_OPT_CLOSE_ON_FREE | BEV_OPT_DEFER_CALLBACKS);
		if (!stream)
			return fail(error, -ENOMEM, "OpenSSL cannot start a session");
		bufferevent_openssl_set_allow_dirty_shutdown(stream, true);
	}
	client->connection = evhttp_connection_base_bufferevent_new(client->loop, NULL, stream,
	                                                            address, target->port);
	evhttp_connection_set_timeout(client->connection, target->timeout / SECOND + 1);
	evhttp_connection_set_max_headers_size(client->connection, MAX_REPLY_SIZE);
	evhttp_connection_set_max_body_size(client->connection, MAX_REPLY_SIZE);
	return 0;
}

/* A UUID that is the same for every try of one piece. */
static struct short_text piece_id(const struct push_target *target, const struct piece *piece)
{
	const char *host = push_target_label(target, "host") ?: "";
	XXH128_hash_t hash = XXH3_128bits_withSeed(&piece->portion, sizeof(piece->portion),
	                                           XXH3_64bits(host, strlen(host)));
	unsigned long long high = hash.high64;
	unsigned long long low = hash.low64;
	struct short_text id;

	snprintf(id.text, sizeof(id.text), "%08llx-%04llx-4%03llx-8%03llx-%012llx", high >> 32,
	         high >> 16 & 0xffff, high & 0xfff, low >> 52, low & 0xffffffffffff);
	return id;
}

/* One series a request: those of a batch fail separately, so a second try would double some. */
static void add_body(struct evbuffer *body, const struct push_target *target,
                     const struct piece *piece)
{
	const struct push_label own[] = {{"__name__", "process_cpu"},
	                                 {"service_name", piece->service},
	                                 {"container", piece->container},
	                                 {"pod", piece->pod}};
	size_t most = ARRAY_LENGTH(own) + target->labels.count;
	AUTO_FREE Push__Label *labels = allocate(most, sizeof(*labels));
	struct short_text id = piece_id(target, piece);
	Push__Sample sample = PUSH__SAMPLE__INIT;
	Push__Series series = PUSH__SERIES__INIT;
	Push__Request request = PUSH__REQUEST__INIT;
	AUTO_FREE Push__Label **pointers = series.labels = allocate(most, sizeof(*pointers));

	for (size_t i = 0; i < most; i++) {
		bool is_own = i < ARRAY_LENGTH(own);
		struct push_label label =
			is_own ? own[i] : target->labels.items[i - ARRAY_LENGTH(own)];
		if (is_own && (!*label.value || push_target_label(target, label.name)))
			continue;
		push__label__init(&labels[i]);
		labels[i].name = label.name;
		labels[i].value = label.value;
		pointers[series.n_labels++] = &labels[i];
	}
	sample.pprof = (ProtobufCBinaryData){piece->pprof.size, piece->pprof.data};
	sample.id = id.text;
	series.samples = (Push__Sample *[]){&sample};
	request.series = (Push__Series *[]){&series};
	series.n_samples = request.n_series = 1;

	AUTO_FREE uint8_t *bytes = allocate(push__request__get_packed_size(&request), 1);
	evbuffer_add(body, bytes, push__request__pack(&request, bytes));
}

static void add_headers(struct evkeyvalq *headers, const struct push_target *target)
{
	evhttp_add_header(headers, "Host", target->authority);
	evhttp_add_header(headers, "User-Agent", "ember/" EMBER_VERSION);
	evhttp_add_header(headers, "Content-Type", "application/proto");
	evhttp_add_header(headers, "Connect-Protocol-Version", "1");
	if (target->authorization)
		evhttp_add_header(headers, "Authorization", target->authorization);
	if (target->tenant)
		evhttp_add_header(headers, "X-Scope-OrgID", target->tenant);
}

struct call {
	struct push_client *client;
	struct push_reply reply;
	bool is_done, may_reuse;
};

static void explain_silence(struct call *call)
{
	struct bufferevent *stream = evhttp_connection_get_bufferevent(call->client->connection);
	SSL *session = bufferevent_openssl_get_ssl(stream);
	long verdict = session ? SSL_get_verify_result(session) : X509_V_OK;
	const char *reason =
		session ? ERR_reason_error_string(bufferevent_get_openssl_error(stream)) : NULL;

	if (verdict != X509_V_OK)
		fail(&call->reply.error, 0, "its certificate is not trusted (%s)",
		     X509_verify_cert_error_string(verdict));
	else if (reason)
		fail(&call->reply.error, 0, "TLS failed (%s)", reason);
	else
		fail(&call->reply.error, 0, "the connection was refused or broken");
}

static void read_reply(struct call *call, struct evhttp_request *request)
{
	struct evkeyvalq *headers = evhttp_request_get_input_headers(request);
	struct evbuffer *body = evhttp_request_get_input_buffer(request);
	size_t size = evbuffer_get_length(body);
	const char *text = size ? (const char *)evbuffer_pullup(body, -1) : "";
	json_auto_t *json = json_loadb(text, size, 0, NULL);
	const char *message = json_string_value(json_object_get(json, "message"));
	char quoted[MAX_QUOTED];
	int64_t seconds;

	while (size > 0 && strchr(" \r\n", text[size - 1]))
		size--;
	text_clean(quoted, sizeof(quoted), message ?: text, message ? strlen(message) : size);
	fail(&call->reply.error, 0, "HTTP %d%s%s", call->reply.status, *quoted ? ": " : "", quoted);
	if (parse_integer(evhttp_find_header(headers, "Retry-After") ?: "", &seconds))
		call->reply.retry_after = MIN(MAX(seconds, 0), 300) * SECOND;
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

static void perform(struct call *call, const struct push_target *target, const struct piece *piece)
{
	struct push_client *client = call->client;
	struct evhttp_request *request = evhttp_request_new(on_reply, call);
	/* libevent's own timeout starts afresh with every byte. */
	AUTO(event_free)
	struct event *deadline = evtimer_new(client->loop, on_timeout, client->loop);

	add_headers(evhttp_request_get_output_headers(request), target);
	add_body(evhttp_request_get_output_buffer(request), target, piece);
	timer_start(deadline, target->timeout);
	if (evhttp_make_request(client->connection, request, EVHTTP_REQ_POST, target->path) < 0) {
		fail(&call->reply.error, 0, "cannot open a connection");
		return;
	}
	if (!call->is_done)
		event_base_dispatch(client->loop);
	if (!call->is_done)
		fail(&call->reply.error, 0, "no answer came within %s",
		     format_duration(target->timeout).text);
}

struct push_reply push_client_send(struct push_client *client, const struct push_target *target,
                                   const struct piece *piece)
{
	struct call call = {client};

	if (!client->connection && prepare_connection(client, target, &call.reply.error) < 0)
		return call.reply;
	perform(&call, target, piece);
	client->failed_connections += call.reply.status == 0;
	/* libevent would reconnect by itself, but with a TLS session that is spent. */
	if (!call.may_reuse || call.reply.status / 100 != 2)
		push_client_hang_up(client);
	ERR_clear_error();
	return call.reply;
}
