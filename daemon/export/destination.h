/* Where profiles are sent and how: an exporter's config section, checked and ready for use. */
#pragma once

#include <openssl/types.h>

#include "options/config_file.h"
#include "store/history.h"

/* A sample may wait 5 s for its files, so a window goes once history reaches this far past it. */
#define EXPORT_DELAY (6 * SECOND)

struct export_settings {
	char *url, *tenant, *username;
	struct text_list labels;
	struct config_file password, token, authorities, certificate, key;
	bool allow_plain_text;
	int64_t interval, timeout, max_age;
};

#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
#define DIGITS "0123456789"

struct export_label {
	char *name, *value;
};

struct destination {
	const struct exporter *exporter;
	const char *section;
	char *url; /* For messages; it holds no secret. */
	char *host; /* A name or an address, without brackets. */
	char *authority; /* The Host header. */
	char *path;
	int port;
	SSL_CTX *tls; /* NULL for plain text. */
	char *authorization, *tenant; /* May be NULL. */
	VECTOR(struct export_label) labels;
	int64_t interval, timeout, max_age;
};

/* Gives NULL while no url is set. */
int destination_create(const struct exporter *exporter, const struct export_settings *settings,
                       const char *hostname, struct destination **ret, struct error *error);
void destination_destroy(struct destination *destination); /* NULL is fine. */
DEFINE_CLEANUP(struct destination *, destination_destroy)

/* NULL if there is none. */
const char *destination_label(const struct destination *destination, const char *name);
