#include "base/host_name.h"

#include <arpa/inet.h>

#include "base/memory.h"
#include "base/text.h"

bool host_is_loopback(const char *host)
{
	struct in_addr address;

	return strcasecmp(host, "localhost") == 0 || text_equal(host, "::1") ||
	       (inet_pton(AF_INET, host, &address) == 1 &&
	        ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET);
}

char *host_without_brackets(const char *host)
{
	host += *host == '[';
	return format_text("%.*s", (int)strcspn(host, "]"), host);
}

struct utsname host_system(void)
{
	const char *name = getenv("EMBER_HOSTNAME");
	struct utsname system;

	uname(&system);
	if (name)
		snprintf(system.nodename, sizeof(system.nodename), "%s", name);
	return system;
}
