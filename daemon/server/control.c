#include "server/control.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

union one_descriptor {
	struct cmsghdr header;
	char room[CMSG_SPACE(sizeof(int))];
};

int control_send(int socket, const struct control_message *message, int fd)
{
	union one_descriptor rights = {.room = {0}};
	struct iovec data = {(void *)message, sizeof(*message)};
	struct msghdr packet = {.msg_iov = &data, .msg_iovlen = 1};

	if (fd >= 0) {
		rights.header = (struct cmsghdr){CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS};
		memcpy(CMSG_DATA(&rights.header), &fd, sizeof(fd));
		packet.msg_control = &rights;
		packet.msg_controllen = sizeof(rights);
	}
	return sendmsg(socket, &packet, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -errno : 0;
}

int control_receive(int socket, struct control_message *message, int *fd)
{
	union one_descriptor rights;
	struct iovec data = {message, sizeof(*message)};
	/* Without the padding, so that a second descriptor has no room. */
	struct msghdr packet = {.msg_iov = &data,
	                        .msg_iovlen = 1,
	                        .msg_control = &rights,
	                        .msg_controllen = CMSG_LEN(sizeof(*fd))};
	ssize_t size = recvmsg(socket, &packet, MSG_CMSG_CLOEXEC);

	*fd = -1;
	if (size <= 0)
		return -EPIPE;
	if (CMSG_FIRSTHDR(&packet) && rights.header.cmsg_type == SCM_RIGHTS &&
	    rights.header.cmsg_len == CMSG_LEN(sizeof(*fd)))
		memcpy(fd, CMSG_DATA(&rights.header), sizeof(*fd));
	if (size != sizeof(*message) || (packet.msg_flags & (MSG_TRUNC | MSG_CTRUNC)))
		return -EBADMSG;
	message->key[sizeof(message->key) - 1] = '\0';
	message->text[sizeof(message->text) - 1] = '\0';
	return 0;
}
