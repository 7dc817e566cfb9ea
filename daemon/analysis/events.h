/* OOM kills, crashes, starts and new builds, from the recorder's rows. */
#pragma once

#include <jansson.h>

#include "profile/select.h"

enum event_kind {
	EVENT_OOM_KILL,
	EVENT_CRASH,
	EVENT_START,
	/* Replaces EVENT_START, or is a new build that a running service executed. */
	EVENT_NEW_BUILD,
	EVENT_KIND_COUNT
};

extern const char *const event_kind_names[]; /* Ends with NULL. */

struct events_request {
	uint32_t kinds; /* Bits; 0 for all. */
	int64_t limit;
};

/* What emberctl events and its route both accept, besides a range and a selection. */
extern const struct option_group events_options;

struct recorded_event {
	int64_t time;
	enum event_kind kind;
	uint32_t labels;
	struct stack stack; /* Only for an OOM kill or a crash. */
	double resident; /* Bytes, at an OOM kill or a crash. */
	char signal[16];
	struct module program; /* The executable, for a start or a new build. */
	uint32_t earlier_build;
};

struct event_list {
	struct recorded_event *items;
	size_t count, capacity;
};

/* Matching events in `rows->info.asked`, by time. Sorts the rows. The caller frees the items. */
struct event_list events_find(struct profile *rows, const struct selector *selector,
                              uint32_t kinds);
json_t *events_json(struct profile *rows, const struct selector *selector,
                    const struct events_request *request);
/*
 * Lets a trace show the OOM kills, crashes, starts and new builds of the processes in `to`: adds to
 * `to` a row of weight 0 for each, whose leaf frame names the kind, such as "oom_kill".
 */
void events_add_rows(struct profile *rows, struct profile *to);
