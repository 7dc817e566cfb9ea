/* An option that names a file, such as a key, whose text the daemon needs. */
#pragma once

#include "base/memory.h"
#include "options/option.h"

/* The supervisor opens the file, at the start and on each SIGHUP, and the server reads it. */
struct config_file {
	char *path; /* NULL while unset. */
	char *text;
};

extern const struct option_type option_public_file; /* struct config_file */
extern const struct option_type option_secret_file; /* The same; refused if others can read it. */

int config_file_read(struct config_file *file, int fd, struct error *error);
