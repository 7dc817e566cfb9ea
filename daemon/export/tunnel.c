#include "export/tunnel.h"

#include <poll.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/text.h"

#define MAX_ANSWER (16 * KIB)
#define POLL_MILLISECONDS 100

struct tunnel {
	int socket;
	int64_t deadline;
	const _Atomic bool *is_stopping;
};

static int await(const struct tunnel *tunnel, short event, struct error *error)
{
	while (monotonic_now() < tunnel->deadline && !*tunnel->is_stopping)
		if (poll(&(struct pollfd){tunnel->socket, event}, 1, POLL_MILLISECONDS) > 0)
			return 0;
	return fail(error, -ETIMEDOUT, "no answer came to CONNECT");
}

static int send_request(const struct tunnel *tunnel, const struct destination *destination,
                        struct error *error)
{
	const struct endpoint *backend = &destination->backend;
	const char *credentials = destination->proxy.credentials;
	AUTO_FREE char *secret = credentials ? basic_authorization(credentials) : NULL;
	AUTO_FREE char *target = format_text(strchr(backend->host, ':') ? "[%s]:%d" : "%s:%d",
	                                     backend->host, backend->port);
	AUTO_FREE char *request =
		format_text("CONNECT %s HTTP/1.1\r\nHost: %s%s%s\r\n\r\n", target, target,
	                    secret ? "\r\nProxy-Authorization: " : "", secret ?: "");

	TRY(await(tunnel, POLLOUT, error));
	if (send(tunnel->socket, request, strlen(request), MSG_NOSIGNAL) !=
	    (ssize_t)strlen(request))
		return fail(error, -ECONNREFUSED, "the connection was refused or broken");
	return 0;
}

int tunnel_connect(int socket, const struct destination *destination, int64_t deadline,
                   const _Atomic bool *is_stopping, struct error *error)
{
	const struct tunnel tunnel = {socket, deadline, is_stopping};
	char answer[MAX_ANSWER] = "";
	char quoted[100];

	TRY(send_request(&tunnel, destination, error));
	/* In TLS the client speaks first, so this cannot read past the proxy's answer. */
	for (size_t size = 0; !strstr(answer, "\r\n\r\n") && !strstr(answer, "\n\n");) {
		TRY(await(&tunnel, POLLIN, error));
		ssize_t got = recv(socket, answer + size, sizeof(answer) - 1 - size, 0);
		if (got <= 0)
			return fail(error, -EPROTO, "the answer to CONNECT broke off");
		size += got;
	}
	if (STARTS_WITH_ANY(answer, "HTTP/1.0 2", "HTTP/1.1 2"))
		return 0;
	text_clean(quoted, sizeof(quoted), answer, strcspn(answer, "\r\n"));
	return fail(error, -EACCES, "CONNECT was refused (%s)", quoted);
}
