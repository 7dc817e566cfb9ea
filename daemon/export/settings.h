/* The config's [push] and [push NAME] sections. */
#pragma once

#include "options/config_file.h"

#define MAX_DESTINATIONS 8
#define MAX_DESTINATION_NAME 32

#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
#define DIGITS "0123456789"

struct export_settings {
	char name[MAX_DESTINATION_NAME +
	          1]; /* In lower case. Empty for [push], and while unused. */
	int protocol; /* An index into `exporters`. */
	uint32_t types; /* Bits, by enum export_type; 0 for the protocol's own choice. */
	char *url, *proxy, *tenant, *username;
	struct text_list labels;
	struct config_file password, token, headers, authorities, certificate, key;
	bool allow_plain_text;
	int64_t interval, timeout, max_age;
};

extern const struct option_group push_options;

/* Finds or adds [push NAME]. The first of `all` is [push], which the caller sets up and frees. */
int export_settings_named(struct export_settings all[static MAX_DESTINATIONS], const char *name,
                          struct export_settings **ret, struct error *error);
void export_settings_deinit_named(struct export_settings all[static MAX_DESTINATIONS]);
