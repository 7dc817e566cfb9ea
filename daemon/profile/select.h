/* SELECT: which samples a question is about. Everything that is given must hold. */
#pragma once

#include "profile/label_selector.h"
#include "profile/pattern.h"
#include "profile/profile.h"

struct id_list {
	uint32_t *items;
	size_t count, capacity;
};

extern const struct option_type option_id_list; /* struct id_list: "1,5,8-11"; each use adds */

bool id_list_has(const struct id_list *list, uint32_t id);
bool id_list_admits(const struct id_list *list, uint32_t id); /* An empty list admits all. */

bool descends_from(const struct id_list *pids, const struct profile *profile,
                   const struct labels *labels);

/* Matches the process's name or its executable's, since a process can rename itself. */
bool pattern_matches_process(const struct pattern *pattern, const struct profile *profile,
                             const struct labels *labels);

/* A zeroed selector selects everything. Free it with options_deinit. */
struct selector {
	struct id_list pids, tids, cpus;
	bool has_children; /* The descendants of `pids` count too. */
	struct pattern comm, thread;
	char *unit, *container, *pod, *namespace, *cgroup, *service;
	struct label_selector labels;
};

extern const struct option_group selector_options;

/* After matching, and before a result is shown: fails if a pattern has reached a limit. */
int selector_check(const struct selector *selector, struct error *error);

/* The labels that the selector tests, as bits by enum label; 0 if it selects everything. */
uint32_t selector_labels(const struct selector *selector);
/* Tests a thread's labels. selector_matches_own_labels() tests --label and --trace. */
bool selector_matches(const struct selector *selector, const struct profile *profile,
                      uint32_t label_set);
/* Whether a thread that does not match now could match later, so must not be rejected for good. */
bool selector_may_match_later(const struct selector *selector, const struct labels *labels);
bool selector_matches_own_labels(const struct selector *selector, const struct profile *profile,
                                 const struct row *row);

/* Drops the other rows. Lost samples that may have been the selection's go to `losses`. */
void profile_select(struct profile *profile, const struct selector *selector);
