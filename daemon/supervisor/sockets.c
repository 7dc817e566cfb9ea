#include "supervisor/sockets.h"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include "base/library_cleanup.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "ember/defaults.h"
#include "supervisor/folders.h"

#define BACKLOG 1024
#define SOCKET_FLAGS (SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK)

static int remove_if_stale(const struct sockaddr_un *address, struct error *error)
{
	const char *path = address->sun_path;
	AUTO_CLOSE int probe = socket(AF_UNIX, SOCKET_FLAGS, 0);
	struct stat file;

	if (lstat(path, &file) < 0)
		return 0;
	if (!S_ISSOCK(file.st_mode))
		return fail(error, -EEXIST,
		            "%s exists and is not a socket: remove it, or give another "
		            "--socket",
		            path);
	if (connect(probe, (const struct sockaddr *)address, sizeof(*address)) == 0 ||
	    errno == EAGAIN)
		return fail(
			error, -EADDRINUSE,
			"another daemon is already listening on %s: stop it, or give this one its "
			"own --socket and --data-dir",
			path);
	if (errno == ECONNREFUSED)
		unlink(path);
	return 0;
}

int local_socket_open(struct local_socket *local, const char *path, gid_t group,
                      struct error *error)
{
	struct sockaddr_un address = {AF_UNIX};
	AUTO_FREE char *folder = format_text("%.*s.", (int)(text_basename(path) - path), path);

	if (strlen(path) >= sizeof(address.sun_path))
		return fail(error, -EINVAL, "the socket's path is too long: keep it to %zu bytes",
		            sizeof(address.sun_path) - 1);
	memcpy(address.sun_path, path, strlen(path));
	TRY(folder_create(folder, "--socket", error));
	TRY(remove_if_stale(&address, error));

	AUTO_CLOSE int fd = socket(AF_UNIX, SOCKET_FLAGS, 0);
	mode_t mask = umask(0117);
	int bound = bind(fd, (struct sockaddr *)&address, sizeof(address));
	umask(mask);
	if (bound < 0 || lstat(path, &local->identity) < 0 || listen(fd, BACKLOG) < 0)
		return fail(
			error, -EIO,
			"cannot listen on %s (%s): run emberd with sudo, or give another --socket",
			path, strerror(errno));
	if (group != (gid_t)-1 && lchown(path, -1, group) < 0)
		log_warning("cannot give %s to its group (%s): grant CAP_CHOWN", path,
		            strerror(errno));
	local->address = address;
	local->fd = take_fd(&fd);
	return 0;
}

void local_socket_remove(const struct local_socket *local)
{
	const char *path = local->address.sun_path;
	struct stat file;

	if (lstat(path, &file) == 0 && file.st_dev == local->identity.st_dev &&
	    file.st_ino == local->identity.st_ino)
		unlink(path);
}

/* HOST, HOST:PORT, [IPV6]:PORT, or :PORT for every address. */
static int resolve(const char *address, struct addrinfo **ret, struct error *error)
{
	bool is_bracketed = *address == '[';
	AUTO_FREE char *host =
		format_text("%.*s", (int)strcspn(address + is_bracketed, is_bracketed ? "]" : ":"),
	                    address + is_bracketed);
	const char *rest = address + is_bracketed + strlen(host);
	struct addrinfo hints = {.ai_flags = AI_PASSIVE | AI_NUMERICSERV,
	                         .ai_socktype = SOCK_STREAM};
	int64_t port = EMBER_DEFAULT_PORT;

	rest += *rest == ']';
	/* Refuse a bare number: it parses as an IPv4 address, but the user meant a port. */
	if ((*host && parse_integer(host, &(int64_t){0})) ||
	    (*rest && (*rest != ':' || !parse_integer(rest + 1, &port))) || port < 0 ||
	    port > UINT16_MAX)
		return fail(
			error, -EINVAL,
			"listen: '%s' is not an address: write it like 127.0.0.1:7499, [::1]:7499 "
			"or :7499",
			address);
	AUTO_FREE char *service = format_text("%d", (int)port);
	int status = getaddrinfo(*host ? host : NULL, service, &hints, ret);
	if (status != 0)
		return fail(error, -EIO,
		            "listen: cannot resolve '%s' (%s): give an address of this host", host,
		            gai_strerror(status));
	return 0;
}

int tcp_address_check(const char *address, bool *is_loopback, struct error *error)
{
	AUTO(freeaddrinfo) struct addrinfo *found = NULL;

	TRY(resolve(address, &found, error));
	*is_loopback = true;
	for (const struct addrinfo *each = found; each; each = each->ai_next) {
		const struct sockaddr_in *four = (void *)each->ai_addr;
		const struct sockaddr_in6 *six = (void *)each->ai_addr;
		*is_loopback &= each->ai_family == AF_INET
		                        ? ntohl(four->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET
		                        : IN6_IS_ADDR_LOOPBACK(&six->sin6_addr);
	}
	return 0;
}

static int listen_on(const struct addrinfo *address, bool is_alone)
{
	AUTO_CLOSE int fd = socket(address->ai_family, SOCKET_FLAGS, 0);
	struct sockaddr_storage bound;
	socklen_t size = sizeof(bound);
	char host[NI_MAXHOST] = "";
	char port[NI_MAXSERV] = "";

	if (fd < 0)
		return -errno;
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
	/* If [::] is the only address, it accepts IPv4 too, whatever the host's default. */
	if (address->ai_family == AF_INET6)
		setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){!is_alone}, sizeof(int));
	if (bind(fd, address->ai_addr, address->ai_addrlen) < 0 || listen(fd, BACKLOG) < 0 ||
	    getsockname(fd, (struct sockaddr *)&bound, &size) < 0)
		return -errno;
	getnameinfo((struct sockaddr *)&bound, size, host, sizeof(host), port, sizeof(port),
	            NI_NUMERICHOST | NI_NUMERICSERV);
	log_info(address->ai_family == AF_INET6 ? "listening on [%s]:%s" : "listening on %s:%s",
	         host, port);
	return take_fd(&fd);
}

static bool is_repeated(const struct addrinfo *first, const struct addrinfo *address)
{
	for (; first != address; first = first->ai_next)
		if (first->ai_addrlen == address->ai_addrlen &&
		    memcmp(first->ai_addr, address->ai_addr, address->ai_addrlen) == 0)
			return true;
	return false;
}

int tcp_listen(const char *address, int *fds, size_t capacity, struct error *error)
{
	AUTO(freeaddrinfo) struct addrinfo *found = NULL;
	size_t count = 0;
	int fd = 0;

	TRY(resolve(address, &found, error));
	for (const struct addrinfo *each = found; each && count < capacity; each = each->ai_next) {
		if (is_repeated(found, each))
			continue;
		fd = listen_on(each, !found->ai_next);
		if (fd >= 0)
			fds[count++] = fd;
		/* A name may have an IPv6 address on a host that has no IPv6. */
		else if (fd != -EAFNOSUPPORT && fd != -EADDRNOTAVAIL)
			break;
		else if (count)
			fd = 0;
	}
	if (fd < 0)
		return fail(error, -EIO, "cannot listen on %s (%s): choose another address or port",
		            address, strerror(-fd));
	return count;
}
