#include "sample/triggers/io/target_name.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"

static void name_path(const struct io_target *target, size_t size, char *name)
{
	char *at = stpcpy(name, target->kind == TARGET_CUT_PATH ? "..." : size ? "" : "/");

	for (size_t end = size; end > 0;) {
		size_t start = --end;
		while (start > 0 && target->text[start - 1])
			start--;
		*at++ = '/';
		at = mempcpy(at, target->text + start, end - start);
		*at = '\0';
		end = start;
	}
}

/* The kernel's own names for these are like "[eventfd]" and "memfd:cache". A pipe has none. */
static void name_pathless(const struct io_target *target, size_t size, char *name)
{
	if (S_ISFIFO(target->mode))
		snprintf(name, TARGET_NAME_SIZE, "[pipe]");
	else
		snprintf(name, TARGET_NAME_SIZE, "%.*s", (int)size, target->text);
}

static void name_unix_socket(const struct io_target *target, size_t size, char *name)
{
	bool is_abstract = size && !target->text[0];

	snprintf(name, TARGET_NAME_SIZE, "unix %s%.*s",
	         is_abstract ? "@"
	         : size      ? ""
	                     : "[unnamed]",
	         (int)size - is_abstract, target->text + is_abstract);
}

static void name_internet_socket(const struct io_target *target, char *name)
{
	const struct io_address *address = target->peer.port ? &target->peer : &target->local;
	struct in6_addr bytes;
	char host[INET6_ADDRSTRLEN];

	memcpy(&bytes, address->host, sizeof(bytes));
	bool is_mapped = target->family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&bytes);
	bool is_v6 = target->family == AF_INET6 && !is_mapped;
	inet_ntop(is_v6 ? AF_INET6 : AF_INET, address->host + (is_mapped ? 12 : 0), host,
	          sizeof(host));
	snprintf(name, TARGET_NAME_SIZE, "%s %s%s%s%s:%u",
	         target->protocol == IPPROTO_TCP || target->protocol == IPPROTO_MPTCP ? "tcp"
	         : target->protocol == IPPROTO_UDP                                    ? "udp"
	                                                                              : "ip",
	         target->peer.port ? "" : "on ", is_v6 ? "[" : "", host, is_v6 ? "]" : "",
	         address->port);
}

void io_target_name(const struct io_target *target, char name[static TARGET_NAME_SIZE])
{
	size_t size = MIN(target->size, sizeof(target->text));

	if (target->kind == TARGET_PATH || target->kind == TARGET_CUT_PATH)
		name_path(target, size, name);
	else if (target->kind == TARGET_PATHLESS)
		name_pathless(target, size, name);
	else if (target->kind != TARGET_SOCKET)
		snprintf(name, TARGET_NAME_SIZE, "%s",
		         target->kind == TARGET_CLOSED ? "[closed]" : "");
	else if (target->family == AF_UNIX)
		name_unix_socket(target, size, name);
	else if (target->family == AF_INET || target->family == AF_INET6)
		name_internet_socket(target, name);
	else
		snprintf(name, TARGET_NAME_SIZE, "[socket of family %u]", target->family);
}
