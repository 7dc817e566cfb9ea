/* Profiles that are named by a URL. Those servers are not emberd, so they never get its token. */
#pragma once

#include "client/client.h"

/* An operand that names a profile. */
struct download {
	char *name; /* For messages: the path, or the URL without its credentials. */
	char *url; /* NULL for a file. */
	int64_t duration; /* How long the server will sample before it answers. */
	int body; /* The answer, as a file in memory; -1 until it has been asked for. */
};

struct downloads {
	struct download *items;
	size_t count, capacity;
};

void downloads_deinit(struct downloads *downloads);
#define AUTO_DOWNLOADS __attribute__((cleanup(downloads_deinit)))

/* Adds one operand. If a file of that name exists, the word is not read as a URL. */
int downloads_add(struct downloads *downloads, const char *word, struct error *error);
/*
 * Servers are asked in parallel, so that their profiles cover the same time. URLs on the same
 * server are fetched in turn, since Go takes one CPU profile at a time. Stops at the first failure.
 */
int downloads_fetch(struct downloads *downloads, const struct client_options *options,
                    struct error *error);
