#include "metadata/pod_watch.h"

#include <event2/buffer.h>
#include <event2/bufferevent_ssl.h>
#include <event2/dns.h>
#include <event2/http.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include "base/error.h"
#include "base/file.h"
#include "base/host_name.h"
#include "base/json.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/timer.h"
#include "base/tls_client.h"
#include "ember/version.h"
#include "metadata/pod.h"

#define ACCOUNT "/var/run/secrets/kubernetes.io/serviceaccount"
/* Each watch begins with all of the node's pods, so nothing has to be kept between two. */
#define WATCH_SECONDS 1800
#define CONNECT_SECONDS 30
#define MAX_PAUSE MINUTE
#define MAX_LINE (4 * MIB)

DEFINE_CLEANUP(SSL_CTX *, SSL_CTX_free)

struct pod_watch {
	struct event_base *loop;
	struct evdns_base *resolver;
	void (*take)(void *context, json_t *descriptions);
	void *context;
	const char *host;
	int port;

	struct event *timer; /* Starts the next request, and ends the one that is under way. */
	struct evhttp_connection *connection;
	struct evbuffer *lines;
	bool awaits_answer;
	int64_t pause;
	struct error trouble; /* Empty while it works. */
};

static void note_trouble(struct pod_watch *watch, const char *cause, const char *remedy)
{
	bool is_new = !pod_watch_is_failing(watch);

	fail(&watch->trouble, 0, "%.200s: %s", cause, remedy);
	if (is_new)
		log_warning("the Kubernetes API server names no pods: %s", watch->trouble.message);
	watch->awaits_answer = false;
	watch->take(watch->context, NULL);
}

static void start_again(struct pod_watch *watch)
{
	watch->pause = MIN(MAX(2 * watch->pause, SECOND), MAX_PAUSE);
	timer_start(watch->timer, with_jitter(watch->pause));
}

/* A load balancer may drop a quiet connection without a word. */
static void keep_alive(struct evhttp_connection *connection)
{
	int fd = bufferevent_getfd(evhttp_connection_get_bufferevent(connection));

	setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
	setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){CONNECT_SECONDS}, sizeof(int));
	setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &(int){CONNECT_SECONDS / 6}, sizeof(int));
}

static int on_headers(struct evhttp_request *request, void *context)
{
	struct pod_watch *watch = context;
	int status = evhttp_request_get_response_code(request);
	AUTO_FREE char *cause = format_text("HTTP %d", status);

	watch->awaits_answer = false;
	if (status != HTTP_OK) {
		note_trouble(watch, cause,
		             status == 401 || status == 403
		                     ? "let the service account watch pods, as daemonset.yaml does"
		                     : "check the API server");
		return 0;
	}
	watch->trouble.message[0] = '\0';
	keep_alive(watch->connection);
	timer_start(watch->timer, (WATCH_SECONDS + CONNECT_SECONDS) * SECOND);
	return 0;
}

static void on_chunk(struct evhttp_request *request, void *context)
{
	struct pod_watch *watch = context;
	json_auto_t *descriptions = json_object();

	evbuffer_add_buffer(watch->lines, evhttp_request_get_input_buffer(request));
	for (char *line; (line = evbuffer_readln(watch->lines, NULL, EVBUFFER_EOL_LF));
	     free(line)) {
		json_auto_t *event = json_loads(line, JSON_ALLOW_NUL, NULL);
		pod_describe(json_object_get(event, "object"), descriptions);
	}
	if (evbuffer_get_length(watch->lines) > MAX_LINE)
		evbuffer_drain(watch->lines, SIZE_MAX);
	if (json_object_size(descriptions) > 0) {
		watch->pause = 0;
		watch->take(watch->context, descriptions);
	}
}

static void on_end(struct evhttp_request *request, void *context)
{
	struct pod_watch *watch = context;
	SSL *session =
		bufferevent_openssl_get_ssl(evhttp_connection_get_bufferevent(watch->connection));
	long result = SSL_get_verify_result(session);

	if (watch->awaits_answer && result != X509_V_OK)
		note_trouble(watch, X509_verify_cert_error_string(result),
		             "check " ACCOUNT "/ca.crt");
	else if (watch->awaits_answer)
		note_trouble(watch, "the connection was refused or broken",
		             "check the pod's network policy");
	ERR_clear_error();
	start_again(watch);
}

static struct bufferevent *open_stream(struct pod_watch *watch)
{
	AUTO(SSL_CTX_free) SSL_CTX *tls = SSL_CTX_new(TLS_client_method());

	if (!tls || !tls_expect_host(tls, watch->host) ||
	    !SSL_CTX_load_verify_locations(tls, ACCOUNT "/ca.crt", NULL))
		return NULL;
	return tls_client_stream(watch->loop, tls, watch->host);
}

static void send_request(struct pod_watch *watch, const char *token)
{
	struct evhttp_request *request = evhttp_request_new(on_end, watch);
	struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
	AUTO_FREE char *bearer = format_text("Bearer %.*s", (int)strcspn(token, "\r\n"), token);
	AUTO_FREE char *authority = format_text(strchr(watch->host, ':') ? "[%s]:%d" : "%s:%d",
	                                        watch->host, watch->port);
	/* The variable comes first, since a node's name may be too long for uname(). */
	AUTO_FREE char *node =
		evhttp_encode_uri(getenv("EMBER_HOSTNAME") ?: host_system().nodename);
	/* Version 0 lets the API server answer from its cache. */
	AUTO_FREE char *target =
		format_text("/api/v1/pods?watch=true&resourceVersion=0&fieldSelector="
	                    "spec.nodeName%%3D%s&timeoutSeconds=%d",
	                    node, (int)(with_jitter(WATCH_SECONDS * SECOND) / SECOND));

	evhttp_add_header(headers, "Host", authority);
	evhttp_add_header(headers, "User-Agent", "ember/" EMBER_VERSION);
	evhttp_add_header(headers, "Accept", "application/json");
	evhttp_add_header(headers, "Authorization", bearer);
	evhttp_request_set_header_cb(request, on_headers);
	evhttp_request_set_chunked_cb(request, on_chunk);
	watch->awaits_answer = true;
	timer_start(watch->timer, CONNECT_SECONDS * SECOND);
	evhttp_make_request(watch->connection, request, EVHTTP_REQ_GET, target);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
	struct pod_watch *watch = context;
	AUTO_BUFFER struct buffer text = {0};

	if (watch->connection)
		evhttp_connection_free(TAKE(watch->connection));
	if (watch->awaits_answer)
		note_trouble(watch, "no answer came", "check the pod's network policy");
	evbuffer_drain(watch->lines, SIZE_MAX);

	/* The kubelet replaces the token from time to time. */
	const char *token = read_text_file(&text, ACCOUNT "/token");
	struct bufferevent *stream = token ? open_stream(watch) : NULL;
	if (!stream) {
		ERR_clear_error();
		note_trouble(watch, "cannot read token and ca.crt in " ACCOUNT,
		             "mount the service account, and set neither runAsUser nor fsGroup");
		start_again(watch);
		return;
	}
	watch->connection = evhttp_connection_base_bufferevent_new(
		watch->loop, watch->resolver, stream, watch->host, watch->port);
	evhttp_connection_set_timeout(watch->connection, 2 * WATCH_SECONDS);
	send_request(watch, token);
}

struct pod_watch *pod_watch_start(struct event_base *loop,
                                  void (*take)(void *context, json_t *descriptions), void *context)
{
	const char *host = getenv("KUBERNETES_SERVICE_HOST");

	if (!host || !*host)
		return NULL;

	struct pod_watch *watch = NEW(struct pod_watch);
	*watch = (struct pod_watch){
		loop, evdns_base_new(loop, 0),
		take, context,
		host, strtol(getenv("KUBERNETES_SERVICE_PORT") ?: "443", NULL, 10)};
	evdns_base_resolv_conf_parse(watch->resolver, DNS_OPTIONS_ALL, "/etc/resolv.conf");
	watch->lines = evbuffer_new();
	watch->timer = evtimer_new(loop, on_timer, watch);
	timer_start(watch->timer, 0);
	return watch;
}

bool pod_watch_is_failing(const struct pod_watch *watch)
{
	return watch->trouble.message[0];
}

json_t *pod_watch_status(const struct pod_watch *watch)
{
	return json_pack("{s:b,s:o}", "working", !pod_watch_is_failing(watch), "error",
	                 pod_watch_is_failing(watch) ? json_text(watch->trouble.message)
	                                             : json_null());
}
