/* The config: the file, then the command line on top of it. */
#pragma once

#include "collector/collector.h"
#include "debuginfo/service.h"
#include "server/settings.h"

struct daemon_settings {
	char *socket, *socket_group, *data_dir, *user;
	int64_t max_memory; /* 0 for no ceiling, or CEILING_AUTO. */
};

struct config_entry {
	const struct option_use *section;
	const struct option_spec *spec;
	char *text;
	struct export_settings *named; /* Its section, if that is a [push NAME]. */
};

struct config {
	struct daemon_settings daemon;
	struct collector_settings collector;
	struct symbol_settings symbols;
	struct server_settings
		server; /* Only the names of its files: secrets are never read here. */
	VECTOR(struct config_entry) entries;
};

struct config_source {
	char *path; /* NULL for the default, which may be absent. */
	struct text_list overrides; /* Each is SECTION.KEY=VALUE. */
};

/* Settings that need a restart keep their values from `in_force`, unless that is NULL. */
int config_load(const struct config_source *source, const struct config *in_force,
                struct config **ret, struct error *error);
void config_destroy(struct config *config); /* NULL is fine. */
DEFINE_CLEANUP(struct config *, config_destroy)

/* Prints every key with its value, in the form of the file. */
void config_print(const struct config *config, FILE *out);

/* Shell completion: of the value of SECTION.KEY, and of a whole SECTION.KEY=VALUE. */
void config_complete_value(const char *name, struct completion *completion);
void config_complete_assignment(struct completion *completion);
