#include "collector/link.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/memory.h"

#define MAX_REQUEST (4 * MIB)
#define READ_SIZE (16 * KIB)

size_t link_begin(struct link *link, enum feed_kind kind, int stream, uint64_t serial)
{
	struct feed_header header = {.kind = kind, .stream = stream, .serial = serial};

	buffer_append(&link->out, &header, sizeof(header));
	return link->out.size;
}

void link_end(struct link *link, size_t begun)
{
	uint32_t size = link->out.size - begun;

	memcpy(link->out.data + begun - sizeof(struct feed_header) +
	               offsetof(struct feed_header, size),
	       &size, sizeof(size));
}

void link_send(struct link *link, enum feed_kind kind, int stream, uint64_t serial,
               const void *body, size_t size)
{
	size_t begun = link_begin(link, kind, stream, serial);

	buffer_append(&link->out, body, size);
	link_end(link, begun);
}

int link_write(struct link *link, bool wait)
{
	while (link_backlog(link) > 0) {
		ssize_t sent = send(link->fd, link->out.data + link->written, link_backlog(link),
		                    MSG_DONTWAIT | MSG_NOSIGNAL);
		if (sent >= 0)
			link->written += sent;
		else if (errno != EAGAIN && errno != EINTR)
			return -errno;
		else if (wait)
			poll(&(struct pollfd){link->fd, POLLOUT}, 1, -1);
		else
			return 0;
	}
	buffer_deinit(&link->out);
	link->written = 0;
	return 0;
}

static void drop_handled(struct link *link)
{
	link->in.size -= link->read;
	if (link->in.size > 0)
		memmove(link->in.data, link->in.data + link->read, link->in.size);
	link->read = 0;
}

int link_receive(struct link *link, struct feed_header *ret_header, struct cursor *ret_body)
{
	for (drop_handled(link);;) {
		struct cursor in = cursor_over(link->in.data, link->in.size);
		cursor_copy(&in, ret_header, sizeof(*ret_header));
		if (ret_header->size > MAX_REQUEST || ret_header->stream >= STREAM_COUNT)
			return -EBADMSG;
		*ret_body = cursor_slice(&in, ret_header->size);
		if (!in.overrun) {
			link->read = link->in.size - in.left;
			return 1;
		}
		ssize_t got = recv(link->fd, buffer_extend(&link->in, READ_SIZE), READ_SIZE,
		                   MSG_DONTWAIT);
		link->in.size -= READ_SIZE - MAX(got, 0);
		if (got == 0)
			return -EPIPE;
		if (got < 0)
			return errno == EAGAIN || errno == EINTR ? 0 : -errno;
	}
}
