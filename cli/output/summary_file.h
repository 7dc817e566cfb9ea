/* --summary: how good each host's profile is, as JSON. */
#pragma once

#include "client/client.h"
#include "profile/quality.h"

/* To initialise it, set `path` and zero the rest. */
struct summary {
	const char *path; /* NULL if none is wanted. */
	struct quality total;
	int64_t duration; /* The longest that any host covered. */
	json_t *hosts;
};

void summary_deinit(struct summary *summary);
#define AUTO_SUMMARY __attribute__((cleanup(summary_deinit)))

/* `host` is NULL for saved files. A host that failed has a `failure` and no profile. */
void summary_add(struct summary *summary, const char *host, const struct profile *profile,
                 const char *failure);
int summary_write(const struct summary *summary, struct error *error);
