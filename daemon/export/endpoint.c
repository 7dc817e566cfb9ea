#include "export/endpoint.h"

#include <event2/http.h>
#include <openssl/evp.h>
#include <string.h>

#include "base/host_name.h"
#include "base/memory.h"

DEFINE_CLEANUP(struct evhttp_uri *, evhttp_uri_free)

bool endpoint_parse(struct endpoint *endpoint, const char *url)
{
	AUTO(evhttp_uri_free) struct evhttp_uri *uri = evhttp_uri_parse(url);
	const char *scheme = uri ? evhttp_uri_get_scheme(uri) ?: "" : "";
	const char *host = uri ? evhttp_uri_get_host(uri) ?: "" : "";
	bool is_secure = strcasecmp(scheme, "https") == 0;

	if ((!is_secure && strcasecmp(scheme, "http") != 0) || !*host || evhttp_uri_get_query(uri))
		return false;

	const char *user = evhttp_uri_get_userinfo(uri);
	int port = evhttp_uri_get_port(uri);
	*endpoint = (struct endpoint){
		.host = host_without_brackets(host),
		.authority = port < 0 ? copy_text(host) : format_text("%s:%d", host, port),
		.path = copy_text(evhttp_uri_get_path(uri) ?: ""),
		.credentials = user ? evhttp_uridecode(user, false, NULL) : NULL,
		.port = port >= 0   ? port
	                : is_secure ? 443
	                            : 80,
		.is_secure = is_secure,
	};
	return true;
}

void endpoint_deinit(struct endpoint *endpoint)
{
	free(endpoint->host);
	free(endpoint->authority);
	free(endpoint->path);
	free(endpoint->credentials);
	*endpoint = (struct endpoint){0};
}

char *basic_authorization(const char *credentials)
{
	AUTO_FREE char *encoded = allocate(strlen(credentials) / 3 + 2, 4);

	EVP_EncodeBlock((uint8_t *)encoded, (const uint8_t *)credentials, strlen(credentials));
	return format_text("Basic %s", encoded);
}
