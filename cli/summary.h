/* How good a profile is: one line for people, and JSON for scripts. */
#pragma once

#include "base/units.h"
#include "command.h"
#include "profile/quality.h"

/* A zeroed summary is empty and ready. */
struct summary {
	struct quality total;
	int64_t duration; /* The longest that any host covered. */
	bool foreign;
	json_t *hosts;
};

void summary_deinit(struct summary *summary);
#define AUTO_SUMMARY __attribute__((cleanup(summary_deinit)))

/* `host` is NULL for saved files. A host that failed has a `failure` and no profile. */
void summary_add(struct summary *summary, const char *host, const struct profile *profile,
                 const char *failure);
void summary_say(const struct summary *summary, const struct invocation *call);
int summary_write(const struct summary *summary, const char *path, struct error *error);

/* "99.8%", rounded down so that only everything is 100.0%. */
struct short_text format_share(double part, double rest);
