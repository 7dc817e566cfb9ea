/* The always-on samples, in memory and on disk. Any thread may call any function. */
#pragma once

#include <jansson.h>

#include "profile/select.h"

struct history_settings {
	int64_t max_age;
	int64_t max_size;
};

/* The [history] section of the config. */
extern const struct option_group history_options;

struct history;

/* Trouble with the disk is no failure here: it shows in the status, and memory serves meanwhile. */
int history_open(const char *folder, const struct history_settings *settings, struct history **ret,
                 struct error *error);
void history_close(struct history *history); /* Saves what is unsaved. NULL is fine. */
void history_configure(struct history *history, const struct history_settings *settings);

/* These two copy what they need and never wait for the disk. `batch` covers the time sampled. */
void history_add(struct history *history, const struct profile *batch);
void history_amend(struct history *history, const struct profile *names);

struct history_query {
	enum profile_type type;
	struct span range;
	const struct selector *selector;
	bool keep_times; /* Without them, equal rows may be summed, which keeps long ranges small.
	                  */
	bool keep_threads; /* Likewise for the tid and cpu labels. */
};

/* May take long. -ERANGE, with the reason, if the selector needs a label that was rolled up. */
int history_query(struct history *history, const struct history_query *query, struct profile **ret,
                  struct error *error);

/* A new object: the span and bytes held, and any trouble. */
json_t *history_status(struct history *history);
