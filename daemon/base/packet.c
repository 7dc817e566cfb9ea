#include "base/packet.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

union one_descriptor {
	struct cmsghdr header;
	char room[CMSG_SPACE(sizeof(int))];
};

int packet_send(int socket, const void *bytes, size_t size, int fd)
{
	union one_descriptor rights = {.room = {0}};
	struct iovec data = {(void *)bytes, size};
	struct msghdr packet = {.msg_iov = &data, .msg_iovlen = 1};

	if (fd >= 0) {
		rights.header = (struct cmsghdr){CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS};
		memcpy(CMSG_DATA(&rights.header), &fd, sizeof(fd));
		packet.msg_control = &rights;
		packet.msg_controllen = sizeof(rights);
	}
	return sendmsg(socket, &packet, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -errno : 0;
}

int packet_receive(int socket, void *bytes, size_t size, int *fd)
{
	union one_descriptor rights;
	struct iovec data = {bytes, size};
	/* CMSG_LEN, not CMSG_SPACE, whose padding would leave room for a second descriptor. */
	struct msghdr packet = {.msg_iov = &data,
	                        .msg_iovlen = 1,
	                        .msg_control = &rights,
	                        .msg_controllen = CMSG_LEN(sizeof(*fd))};
	ssize_t received = TEMP_FAILURE_RETRY(recvmsg(socket, &packet, MSG_CMSG_CLOEXEC));

	*fd = -1;
	if (received < 0)
		return -EPIPE;
	if (CMSG_FIRSTHDR(&packet) && rights.header.cmsg_type == SCM_RIGHTS &&
	    rights.header.cmsg_len == CMSG_LEN(sizeof(*fd)))
		memcpy(fd, CMSG_DATA(&rights.header), sizeof(*fd));
	/* 0 bytes means EOF, unless a descriptor came too: then it was an empty packet. */
	if (received == 0 && *fd < 0)
		return -EPIPE;
	return (size_t)received != size || packet.msg_flags & (MSG_TRUNC | MSG_CTRUNC) ? -EBADMSG
	                                                                               : 0;
}
