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
	bool allow_sensitive; /* To the socket's group. */
	int64_t map_interval; /* 0 for never. */
	struct remote_settings remote;
	struct export_settings exports[MAX_DESTINATIONS]; /* [push], then those with a name. */
};

/* Each group's title is its section's name. */
extern const struct option_use server_sections[];

struct server_settings *server_settings_create(void);
void server_settings_destroy(struct server_settings *settings); /* NULL is fine. */
DEFINE_CLEANUP(struct server_settings *, server_settings_destroy)

/* `name` is empty but for [push NAME]. `fd` is the open file for an option that names one, or -1.
 */
int server_settings_set(struct server_settings *settings, size_t section, const char *name,
                        const char *key, const char *text, int fd, struct error *error);
/* Whether what the files hold is usable. */
int server_settings_check(const struct server_settings *settings, struct error *error);
