/* The sections of the config that the server obeys. */
#pragma once

#include "export/settings.h"
#include "http/access.h"
#include "options/arguments.h"
#include "server/wall_history.h"
#include "store/history.h"

struct server_settings {
	struct history_settings history;
	struct wall_settings wall;
	int64_t capture_memory;
	bool allow_sensitive; /* For members of the local socket's group. */
	int64_t map_interval; /* 0 for never. */
	struct remote_settings remote;
	struct export_settings exports[MAX_DESTINATIONS]; /* [push], then those with a name. */
};

/* Each group's title is its section's name. */
extern const struct option_use server_sections[];

struct server_settings *server_settings_create(void);
void server_settings_destroy(struct server_settings *settings); /* NULL is fine. */
DEFINE_CLEANUP(struct server_settings *, server_settings_destroy)

/* `name` is the NAME of [push NAME], or empty. `fd` is the opened file of a file option, or -1. */
int server_settings_set(struct server_settings *settings, size_t section, const char *name,
                        const char *key, const char *text, int fd, struct error *error);
/* Checks the settings, including the contents of token, key and certificate files. */
int server_settings_check(const struct server_settings *settings, struct error *error);
