/* Packets of a fixed size on a SOCK_SEQPACKET pair, each of which may bring one descriptor. */
#pragma once

#include <stddef.h>

/* Never waits. `fd` is -1 for none, and stays open. 0 or -errno. */
int packet_send(int socket, const void *bytes, size_t size, int fd);
/* Gives -1 in `fd` if none came. -EPIPE at the end, -EBADMSG for a packet of another size. */
int packet_receive(int socket, void *bytes, size_t size, int *fd);
