/*
 * Debug files from a server. libdebuginfod, and libcurl with it, is loaded only here. It takes its
 * settings from the environment, so this is for short-lived processes with one thread. Its own
 * defaults hold: 90 s for a server to start sending, and two retries.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct debuginfod;

/* `urls` are separated by spaces. A NULL `cache` is the user's own, which is then not trimmed. */
int debuginfod_create(const char *urls, const char *cache, int64_t cache_size,
                      struct debuginfod **ret, struct error *error);
/* Trims the cache to its size. NULL is fine. */
void debuginfod_destroy(struct debuginfod *server);

/* A descriptor, or -errno. Once the servers have failed to answer, only the cache is asked. */
int debuginfod_open(struct debuginfod *server, const char *build_id);
/* Why the servers failed, as -errno, or 0. -EBUSY if another process has the cache locked. */
int debuginfod_failure(const struct debuginfod *server);
