/* What the tests of history share. Each test runs in a process and a folder of its own. */
#pragma once

#include "generated_host.h"
#include "profile/range.h"
#include "store/history.h"
#include "unit.h"

/* 2026-01-01 00:00:00 UTC */
#define ORIGIN (1767225600 * SECOND)
#define ALL_TIME ((struct span){0, INT64_MAX})
#define SMALL_HOST ((struct host_shape){2, 5, .processes = 4, .threads_each = 3, .stacks = 300})

static inline struct span after_origin(int64_t start, int64_t end)
{
	return (struct span){ORIGIN + start, ORIGIN + end};
}

/* Enters a new folder, which is removed when the test has passed. */
void enter_scratch_folder(void);
/* Settings are lines such as "max_age=1h", and end with NULL. */
struct history_settings settings_with(const char *const *lines);
struct history *open_with(struct history_settings settings);
#define SETTINGS(...) settings_with((const char *[]){"max_age=7d", ##__VA_ARGS__, NULL})
#define OPEN(...) open_with(SETTINGS(__VA_ARGS__))

/* Adds the span's samples in batches of `each`, and lets the store settle after every one. */
void feed(struct history *history, struct generated_host *host, struct span span, int64_t each);
struct profile *ask(struct history *history, struct history_query query);

struct totals {
	double count, weight;
	uint64_t fingerprint; /* Of who ran what, and how often. Fingerprints add up. */
};

/* With `in_detail`, the fingerprint also covers milliseconds, tids and CPUs. */
struct totals totals_of(const struct profile *profile, bool in_detail);
struct totals totals_in(struct history *history, struct span range);
void assert_totals(struct totals got, struct totals expected);
void assert_holds(struct history *history, struct generated_host *host, struct span range);

bool has_note(const struct profile *profile, const char *part);
double status_number(struct history *history, const char *name);
bool has_trouble(struct history *history, const char *part);
/* Runs SQL on history.db in this folder, and gives the last value. */
int64_t run_sql(const char *text);
