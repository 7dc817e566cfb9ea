#include "server/listener.h"

#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <malloc.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <utlist.h>

#include "base/log.h"
#include "ember/limits.h"
#include "http/access.h"
#include "http/reply.h"
#include "server/captures.h"
#include "server/exchange.h"

#define LOCAL_QUERY_SLOTS 4
#define REMOTE_QUERY_SLOTS 2
#define STATUS_WORKERS 2
#define MAX_SURPLUS_CONNECTIONS 32
/* For a whole request, however slowly it drips in. */
#define FIRST_REQUEST_TIME (10 * SECOND)
#define NEXT_REQUEST_TIME (2 * MINUTE)
#define SURPLUS_REQUEST_TIME (2 * SECOND)
#define STOP_TIME (500 * MILLISECOND)
#define ACCEPT_RETRY_TIME (100 * MILLISECOND)

void listener_set_accepting(struct listener *listener, bool accepting)
{
	for (size_t i = 0; i < listener->socket_count; i++)
		(accepting ? evconnlistener_enable : evconnlistener_disable)(listener->sockets[i]);
}

static void on_closed(struct evhttp_connection *http, void *context)
{
	struct connection *connection = context;
	struct listener *listener = connection->listener;
	SSL *session = bufferevent_openssl_get_ssl(evhttp_connection_get_bufferevent(http));

	if (session && SSL_is_init_finished(session))
		SSL_shutdown(session);
	if (connection->exchange)
		exchange_lose_connection(connection->exchange);
	captures_abandon_owned(listener->server->captures, connection);
	DL_DELETE(listener->all, connection);
	event_free(connection->deadline);
	if (connection->is_surplus)
		listener->surplus--;
	else if (--listener->connections == 0)
		malloc_trim(0);
	free(connection);
}

static struct error explain_limit(void)
{
	struct error error;

	fail(&error, 0,
	     "emberd has %d connections open, which is its limit: try again, or end the clients "
	     "that hold them",
	     EMBER_MAX_CONNECTIONS);
	return error;
}

/* Closes a connection that has sent no request, with a 503 unless that costs a TLS handshake. */
static void reject(struct listener *listener, struct evhttp_connection *http)
{
	struct bufferevent *stream = evhttp_connection_get_bufferevent(http);
	char bytes[4096];

	listener->refused++;
	if (!bufferevent_openssl_get_ssl(stream)) {
		/* Closing with unread data would reset the connection and lose the 503. */
		recv(bufferevent_getfd(stream), bytes, sizeof(bytes), MSG_DONTWAIT);
		int size = snprintf(bytes, sizeof(bytes),
		                    "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\n"
		                    "Content-Type: text/plain\r\nRetry-After: 1\r\n\r\n%s\n",
		                    explain_limit().message);
		send(bufferevent_getfd(stream), bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL);
	}
	evhttp_connection_free(http);
}

static void on_deadline(evutil_socket_t fd, short what, void *context)
{
	struct connection *connection = context;

	if (connection->is_surplus)
		reject(connection->listener, connection->http);
	else
		evhttp_connection_free(connection->http);
}

/* An IPv4 address, or the /64 of an IPv6 one, since one machine can use all of that. */
static struct in6_addr origin_of(int fd)
{
	union {
		struct sockaddr any;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	} peer = {.v6 = {0}};
	struct in6_addr origin = {0};

	getpeername(fd, &peer.any, &(socklen_t){sizeof(peer)});
	if (peer.any.sa_family == AF_INET)
		origin.s6_addr32[3] = peer.v4.sin_addr.s_addr;
	if (peer.any.sa_family == AF_INET6)
		memcpy(&origin, &peer.v6.sin6_addr,
		       IN6_IS_ADDR_V4MAPPED(&peer.v6.sin6_addr) ? 16 : 8);
	return origin;
}

static size_t count_anonymous_like(const struct connection *first)
{
	size_t count = 0;

	for (const struct connection *each = first; each; each = each->next)
		count += each->is_anonymous && IN6_ARE_ADDR_EQUAL(&each->origin, &first->origin);
	return count;
}

/*
 * Makes room for a client that may have a token, by closing a connection that has shown none. It
 * takes the oldest from the address that has the most, so that a flood evicts its own connections
 * and not another client's handshake.
 */
static void evict_anonymous(struct listener *listener)
{
	const struct connection *chosen = NULL;
	size_t most = 0;

	for (const struct connection *each = listener->all; each; each = each->next) {
		size_t count =
			each->is_anonymous && !each->exchange ? count_anonymous_like(each) : 0;
		if (count > most)
			chosen = each;
		most = MAX(most, count);
	}
	if (chosen)
		reject(listener, chosen->http);
}

static void adopt(struct listener *listener, struct evhttp_connection *http)
{
	struct bufferevent *stream = evhttp_connection_get_bufferevent(http);
	struct connection *connection = NEW(struct connection);
	struct connection *oldest_surplus;

	if (listener->connections == EMBER_MAX_CONNECTIONS)
		evict_anonymous(listener);
	DL_SEARCH_SCALAR(listener->all, oldest_surplus, is_surplus, true);
	if (oldest_surplus && listener->surplus == MAX_SURPLUS_CONNECTIONS)
		reject(listener, oldest_surplus->http);

	connection->listener = listener;
	connection->http = http;
	connection->fd = bufferevent_getfd(stream);
	connection->is_surplus = listener->connections == EMBER_MAX_CONNECTIONS;
	connection->is_anonymous = listener->is_remote && !connection->is_surplus;
	connection->origin = origin_of(connection->fd);
	connection->deadline = evtimer_new(listener->server->loop, on_deadline, connection);
	DL_APPEND(listener->all, connection);
	if (connection->is_surplus)
		listener->surplus++;
	else
		listener->connections++;
	evhttp_connection_set_closecb(http, on_closed, connection);
	bufferevent_set_timeouts(stream, NULL, &(struct timeval){STALLED_READER_TIME / SECOND});
	/* Pipelined requests wait in the kernel, and not in our memory. */
	bufferevent_setwatermark(stream, EV_READ, 0, 4 * EMBER_MAX_REQUEST_HEAD);
	bufferevent_set_max_single_write(stream, 2 * REPLY_PART_SIZE);
	timer_start(connection->deadline,
	            connection->is_surplus ? SURPLUS_REQUEST_TIME : FIRST_REQUEST_TIME);
	if (listener->is_remote)
		setsockopt(connection->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}

/*
 * libevent 2.1 has no callback for a new connection. But it calls create_stream() for each, and
 * makes the connection that stream's callback context. This runs after that, and before any read.
 */
static void on_adoption(evutil_socket_t fd, short what, void *context)
{
	struct listener *listener = context;
	struct bufferevent *stream = TAKE(listener->newcomer);
	void *http = NULL;

	if (stream) {
		bufferevent_getcb(stream, NULL, NULL, NULL, &http);
		if (http)
			adopt(listener, http);
		bufferevent_decref(stream);
	}
	listener_set_accepting(listener, true);
}

static struct bufferevent *create_stream(struct event_base *loop, void *context)
{
	struct listener *listener = context;
	SSL *session = listener->is_remote ? access_new_session(listener->server->access) : NULL;
	struct bufferevent *stream =
		session ? bufferevent_openssl_socket_new(loop, -1, session,
	                                                 BUFFEREVENT_SSL_ACCEPTING,
	                                                 BEV_OPT_CLOSE_ON_FREE)
			: bufferevent_socket_new(loop, -1, BEV_OPT_CLOSE_ON_FREE);

	if (!stream)
		abort();
	/* Accept one connection per turn of the event loop, so that a flood starves nothing. */
	listener_set_accepting(listener, false);
	bufferevent_incref(stream);
	listener->newcomer = stream;
	event_active(listener->adoption, 0, 0);
	return stream;
}

static void on_answered(struct evhttp_request *request, void *context)
{
	struct connection *connection = context;

	/* Local clients may idle: a capture lasts as long as the connection that started it. */
	if (connection->listener->is_remote)
		timer_start(connection->deadline, NEXT_REQUEST_TIME);
}

/* The 503 waits for the request: if closed earlier, the client would fail before reading it. */
static void refuse_surplus(struct listener *listener, struct evhttp_request *request)
{
	struct evkeyvalq *headers = evhttp_request_get_output_headers(request);

	listener->refused++;
	evhttp_add_header(headers, "Connection", "close");
	evhttp_add_header(headers, "Retry-After", "1");
	reply_refuse(request, HTTP_SERVUNAVAIL, explain_limit().message);
}

static void on_request(struct evhttp_request *request, void *context)
{
	struct listener *listener = context;
	struct connection *connection;

	DL_SEARCH_SCALAR(listener->all, connection, http, evhttp_request_get_connection(request));
	if (!connection || connection->is_surplus) {
		refuse_surplus(listener, request);
		return;
	}
	listener->requests++;
	event_del(connection->deadline);
	evhttp_request_set_on_complete_cb(request, on_answered, connection);
	exchange_begin(connection, request);
}

/* Indexed by `is_remote`. Global, since the accept error callback receives only the evhttp. */
static struct listener *listeners[2];

static void on_accept_error(struct evconnlistener *socket, void *http)
{
	struct listener *listener = listeners[listeners[false]->http != http];

	if (monotonic_now() >= listener->next_warning) {
		log_warning("cannot accept a connection (%s): clients wait until others leave, or "
		            "raise the daemon's limits",
		            strerror(errno));
		listener->next_warning = monotonic_now() + MINUTE;
	}
	listener_set_accepting(listener, false);
	timer_start(listener->adoption, ACCEPT_RETRY_TIME);
}

struct listener *listener_create(struct server *server, const int *fds, size_t count,
                                 bool is_remote)
{
	struct listener *listener = listeners[is_remote] = NEW(struct listener);

	listener->server = server;
	listener->is_remote = is_remote;
	listener->workers = (struct workers){server->loop, EMBER_MAX_CONNECTIONS};
	listener->status_workers = (struct workers){server->loop, STATUS_WORKERS};
	listener->admission.slots = is_remote ? REMOTE_QUERY_SLOTS : LOCAL_QUERY_SLOTS;
	listener->admission.is_remote = is_remote;
	listener->adoption = event_new(server->loop, -1, 0, on_adoption, listener);
	listener->http = evhttp_new(server->loop);
	/* Twice our limit, so that admit() refuses most oversized heads, and names the limit. */
	evhttp_set_max_headers_size(listener->http, 2 * EMBER_MAX_REQUEST_HEAD);
	evhttp_set_max_body_size(listener->http, EMBER_MAX_REQUEST_HEAD);
	evhttp_set_allowed_methods(listener->http, UINT16_MAX);
	evhttp_set_bevcb(listener->http, create_stream, listener);
	evhttp_set_gencb(listener->http, on_request, listener);
	for (; listener->socket_count < count; listener->socket_count++) {
		struct evconnlistener *socket = evconnlistener_new(
			server->loop, NULL, NULL, LEV_OPT_DISABLED | LEV_OPT_CLOSE_ON_EXEC, 0,
			fds[listener->socket_count]);
		evhttp_bind_listener(listener->http, socket);
		evconnlistener_set_error_cb(socket, on_accept_error);
		listener->sockets[listener->socket_count] = socket;
	}
	return listener;
}

bool listener_stop(struct listener *listener)
{
	int64_t deadline = monotonic_now() + STOP_TIME;
	struct connection *connection;

	DL_FOREACH(listener->all, connection)
		if (connection->exchange)
			exchange_lose_connection(connection->exchange);
	return workers_wait(&listener->workers, deadline) &&
	       workers_wait(&listener->status_workers, deadline);
}

static struct ucred peer_credentials(const struct connection *connection)
{
	struct ucred peer = {.uid = -1}; /* A failure must not read as root. */

	getsockopt(connection->fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)});
	return peer;
}

pid_t connection_peer_pid(const struct connection *connection)
{
	return connection->listener->is_remote ? 0 : peer_credentials(connection).pid;
}

bool connection_peer_is_root(const struct connection *connection)
{
	return !connection->listener->is_remote && peer_credentials(connection).uid == 0;
}

struct peer_name connection_peer_name(const struct connection *connection)
{
	struct peer_name name;
	char subject[128] = "";
	char *address;
	uint16_t port;

	if (!connection->listener->is_remote) {
		struct ucred peer = peer_credentials(connection);
		snprintf(name.text, sizeof(name.text), "uid %u (pid %d)", peer.uid, peer.pid);
		return name;
	}
	SSL *session =
		bufferevent_openssl_get_ssl(evhttp_connection_get_bufferevent(connection->http));
	X509 *certificate = session ? SSL_get0_peer_certificate(session) : NULL;
	if (certificate)
		X509_NAME_oneline(X509_get_subject_name(certificate), subject, sizeof(subject));
	evhttp_connection_get_peer(connection->http, &address, &port);
	snprintf(name.text, sizeof(name.text), "%s port %u%s%s", address, port,
	         certificate ? ", certificate " : "", subject);
	return name;
}
