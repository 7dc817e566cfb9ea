/*
 * Linked only into the static programs of `make dist`. These must not load the host's libraries,
 * which need the host's libc, and must find its CA certificates wherever they are.
 */
#include <nss.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"

/* The linker puts this in place of dlopen(). */
void *refuse_dlopen(const char *name, int flags);

void *refuse_dlopen(const char *name, int flags)
{
	return NULL;
}

__attribute__((constructor)) static void fit_host(void)
{
	static const char *const bundles[] = {"/etc/ssl/certs/ca-certificates.crt",
	                                      "/etc/pki/tls/certs/ca-bundle.crt",
	                                      "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"};

	__nss_configure_lookup("passwd", "files");
	__nss_configure_lookup("group", "files");
	__nss_configure_lookup("services", "files");
	__nss_configure_lookup("hosts", "files dns");
	for (size_t i = 0; i < ARRAY_LENGTH(bundles); i++)
		if (access(bundles[i], R_OK) == 0)
			setenv("SSL_CERT_FILE", bundles[i], false);
}
