/* The listening sockets, which are opened before privileges are dropped. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/error.h"

struct local_socket {
	int fd;
	struct sockaddr_un address; /* Empty unless it is bound. */
	struct stat identity;
};

/* Replaces a stale socket, and refuses one that answers. `group` may be -1. */
int local_socket_open(struct local_socket *local, const char *path, gid_t group,
                      struct error *error);
/* Unlinks the path, unless another file has replaced this socket. */
void local_socket_remove(const struct local_socket *local);

int tcp_address_check(const char *address, bool *is_loopback, struct error *error);
/* Listens on each address that the name has, and returns how many, or -errno. */
int tcp_listen(const char *address, int *fds, size_t capacity, struct error *error);
