/* An HTTP server, as a URL names it: a backend or a proxy. */
#pragma once

#include <stdbool.h>

/* A zeroed struct means no endpoint. */
struct endpoint {
	char *host; /* A name or an address, without brackets. */
	char *authority; /* The Host header. */
	char *path;
	char *credentials; /* "user:password", decoded; NULL if the URL has none. */
	int port;
	bool is_secure;
};

/* False unless it is http:// or https://, with a host and without a query. */
bool endpoint_parse(struct endpoint *endpoint, const char *url);
void endpoint_deinit(struct endpoint *endpoint);

/* The value of an Authorization header for "user:password". The caller frees it. */
char *basic_authorization(const char *credentials);
