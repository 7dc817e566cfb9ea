/* A program that works for emberctl, such as ssh: its stderr is kept, and it ends when we do. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

/* Zeroed, it is not running. */
struct background {
	pid_t pid;
	int errors;
};

/* `fd` becomes its stdin and stdout. Unless it `may_prompt`, it leaves the terminal's session. */
int background_start(struct background *background, const char *const *words, int fd,
                     bool may_prompt);
/* The same, and returns a pipe from its stdout, or -errno. */
int background_open(struct background *background, const char *const *words);
void background_stop(struct background *background);
/*
 * Ends it, and fails with the last line of its stderr, or else `cause`. A line that starts with
 * `prefix` is one of Ember's, and has a remedy of its own.
 */
int background_fail(struct background *background, const char *prefix, const char *cause,
                    const char *remedy, struct error *error);

/* A new private folder, with a path short enough for a socket. The caller frees the path. */
int socket_folder_create(char **ret, struct error *error);
