/*
 * A POSIX extended regular expression with GNU's extensions, matched by PCRE2 within limits of time
 * and memory. A pattern that reaches a limit matches nothing from then on, so call pattern_check()
 * before showing a result. One thread may use a pattern at a time.
 */
#pragma once

#include "options/option.h"

struct pattern {
	char *text; /* NULL while it is unset. */
	struct matcher *matcher;
};

extern const struct option_type option_pattern; /* struct pattern */
/* With a lower time limit, for process and thread names, which the event loop matches. */
extern const struct option_type option_name_pattern;

bool pattern_matches(const struct pattern *pattern, const char *text); /* False while unset. */
/* Fails with -E2BIG if the pattern has reached a limit. */
int pattern_check(const struct pattern *pattern, struct error *error);
/* The same for every pattern among the options. */
int patterns_check(const struct option_group *group, const void *options, struct error *error);
/* Starts the limits afresh, for a pattern that serves one query after another. */
void pattern_reset(const struct pattern *pattern);
