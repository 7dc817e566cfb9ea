/* Where profiles are sent and how: a [push] section, checked and ready for use. */
#pragma once

#include <openssl/types.h>

#include "export/endpoint.h"
#include "export/settings.h"
#include "profile/key_values.h"

struct destination {
	const struct exporter *exporter;
	char name[MAX_DESTINATION_NAME + 1]; /* Empty for [push]. */
	char *section;
	char *url; /* For messages; it holds no secret. */
	struct endpoint backend, proxy;
	char *path;
	SSL_CTX *tls; /* NULL for plain text. */
	struct key_value_list headers, labels;
	uint32_t types; /* Bits, by enum export_type. */
	int64_t interval, timeout, max_age;
};

/* Gives NULL while no url is set. */
int destination_create(const struct export_settings *settings, const char *hostname,
                       struct destination **ret, struct error *error);
void destination_destroy(struct destination *destination); /* NULL is fine. */
DEFINE_CLEANUP(struct destination *, destination_destroy)
