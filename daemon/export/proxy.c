#include "export/proxy.h"

#include <arpa/inet.h>

#include "base/host_name.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"

/* `network` is an address, with or without "/BITS". */
static bool is_in_network(const char *host, const char *network)
{
	AUTO_FREE char *start = format_text("%.*s", (int)strcspn(network, "/"), network);
	int family = strchr(host, ':') ? AF_INET6 : AF_INET;
	int64_t most = family == AF_INET6 ? 128 : 32;
	int64_t bits = most;
	uint8_t own[sizeof(struct in6_addr)];
	uint8_t other[sizeof(own)];

	if (inet_pton(family, host, own) != 1 || inet_pton(family, start, other) != 1 ||
	    (strchr(network, '/') && !parse_integer(strchr(network, '/') + 1, &bits)) || bits < 0 ||
	    bits > most)
		return false;
	for (int bit = 0; bit < bits; bit++)
		if ((own[bit / 8] ^ other[bit / 8]) & 0x80 >> bit % 8)
			return false;
	return true;
}

/* A name also stands for all names below it. */
static bool is_in_domain(const char *name, const char *domain)
{
	domain += strspn(domain, "*.");
	while (name && strcasecmp(name, domain) != 0)
		name = strchr(name, '.') ? strchr(name, '.') + 1 : NULL;
	return name && *domain;
}

bool proxy_is_bypassed(const char *list, const struct endpoint *backend)
{
	AUTO_FREE char *with_port = format_text("%s:%d", backend->host, backend->port);
	AUTO_FREE char *copy = copy_text(list);

	for (char *entry, *rest = copy; (entry = strsep(&rest, ", "));)
		if (text_equal(entry, "*") || is_in_network(backend->host, entry) ||
		    is_in_domain(backend->host, entry) || is_in_domain(with_port, entry) ||
		    strcasecmp(backend->authority, entry) == 0)
			return true;
	return false;
}

static bool parse_proxy(struct endpoint *proxy, const char *text)
{
	AUTO_FREE char *url = format_text("%s%s", strstr(text, "://") ? "" : "http://", text);

	if (endpoint_parse(proxy, url) && proxy->is_secure)
		endpoint_deinit(proxy);
	return proxy->host;
}

static const char *variable(const char *lower, const char *upper)
{
	const char *value = getenv(lower);

	return value && *value ? value : getenv(upper) ?: "";
}

static void choose_from_environment(struct destination *destination)
{
	const struct endpoint *backend = &destination->backend;
	const char *url = backend->is_secure ? variable("https_proxy", "HTTPS_PROXY")
	                                     : variable("http_proxy", "HTTP_PROXY");

	if (!*url || host_is_loopback(backend->host) ||
	    proxy_is_bypassed(variable("no_proxy", "NO_PROXY"), backend))
		return;
	/* It may be meant for other programs, so it does not keep the daemon from starting. */
	if (!parse_proxy(&destination->proxy, url))
		log_warning(
			"the proxy in the environment is not like http://proxy:3128, so [%s] does "
			"without: give it proxy = none, or another",
			destination->section);
}

int proxy_choose(struct destination *destination, const char *given, struct error *error)
{
	if (!given) {
		choose_from_environment(destination);
		return 0;
	}
	if (strcasecmp(given, "none") != 0 && !parse_proxy(&destination->proxy, given))
		return fail(error, -EINVAL,
		            "proxy in [%s] is not usable: write it like http://proxy:3128, or none",
		            destination->section);
	if (destination->proxy.credentials)
		return fail(error, -EINVAL,
		            "proxy in [%s] holds a user, and others may read the config: set "
		            "https_proxy "
		            "or http_proxy for emberd instead",
		            destination->section);
	return 0;
}
