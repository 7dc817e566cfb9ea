/* OOM kills, crashes, starts and new builds, from the recorder's rows. */
#pragma once

#include <jansson.h>

#include "profile/select.h"

enum event_kind {
	EVENT_OOM_KILL,
	EVENT_CRASH,
	EVENT_START,
	EVENT_NEW_BUILD, /* A start too, unless a running service began to run it. */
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
	struct stack stack; /* Of a death. */
	double resident; /* Likewise, in bytes. */
	char signal[16];
	struct module program; /* Of a start. */
	uint32_t earlier_build;
};

struct event_list {
	struct recorded_event *items;
	size_t count, capacity;
};

/* Those in the range that was asked for, in the order of time. Sorts the rows. The caller frees the
 * items. */
struct event_list events_find(struct profile *rows, const struct selector *selector,
                              uint32_t kinds);
json_t *events_json(struct profile *rows, const struct selector *selector,
                    const struct events_request *request);
/* Gives `to` a row of no weight for each event of its processes. The last frame is the kind. */
void events_add_rows(struct profile *rows, struct profile *to);
