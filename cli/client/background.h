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

/* `fd` becomes its stdin and stdout. Unless `may_prompt`, it is detached from the terminal. */
int background_start(struct background *background, const char *const *words, int fd,
                     bool may_prompt);
/* As background_start, but returns a pipe that reads the program's stdout, or -errno. */
int background_open(struct background *background, const char *const *words);
void background_stop(struct background *background);
/*
 * Stops the program and returns an error: the last line of its stderr, or else `cause`, and then
 * `remedy`. A line that starts with `prefix` comes from Ember, and already includes a remedy.
 */
int background_fail(struct background *background, const char *prefix, const char *cause,
                    const char *remedy, struct error *error);

/* A new private folder, with a path short enough for a socket. The caller frees the path. */
int socket_folder_create(char **ret, struct error *error);
