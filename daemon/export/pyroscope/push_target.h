/* Where profiles are pushed and how: the [push] section, checked and made ready for use. */
#pragma once

#include <openssl/types.h>

#include "options/config_file.h"
#include "store/history.h"

/* A sample may wait 5 s for its files, so a window goes once history reaches this far past it. */
#define PUSH_DELAY (6 * SECOND)

struct push_settings {
	char *url, *tenant, *username;
	struct text_list labels;
	struct config_file password, token, authorities, certificate, key;
	bool allow_plain_text;
	int64_t interval, timeout, max_age;
};

extern const struct option_group push_options;

struct push_label {
	char *name, *value;
};

struct push_target {
	char *url; /* For messages; it holds no secret. */
	char *host; /* A name or an address, without brackets. */
	char *authority; /* The Host header. */
	char *path;
	int port;
	SSL_CTX *tls; /* NULL for plain text. */
	char *authorization, *tenant; /* May be NULL. */
	VECTOR(struct push_label) labels;
	int64_t interval, timeout, max_age;
};

/* Gives NULL while no url is set. */
int push_target_create(const struct push_settings *settings, const char *hostname,
                       struct push_target **ret, struct error *error);
void push_target_destroy(struct push_target *target); /* NULL is fine. */
DEFINE_CLEANUP(struct push_target *, push_target_destroy)

const char *push_target_label(const struct push_target *target, const char *name); /* Or NULL. */
