/* Who may ask over TCP: tokens and TLS. */
#pragma once

#include <openssl/types.h>

#include "options/config_file.h"

struct remote_settings {
	char *listen;
	struct config_file tokens, certificate, key, client_authority;
	bool allow_plain_text;
	bool allow_probes, allow_sensitive;
};

struct access;

int access_create(const struct remote_settings *settings, struct access **ret, struct error *error);
void access_destroy(struct access *access); /* NULL is fine. Open sessions outlive it. */
DEFINE_CLEANUP(struct access *, access_destroy)

/* A new session for a client, or NULL where the listener serves plain text. */
SSL *access_new_session(const struct access *access);

/* The token that an Authorization header holds, counted from 1; 0 for none. NULL is fine. */
int access_find_token(const struct access *access, const char *authorization);
