/* An event as --event names it, such as "usdt:postgresql:query__start". */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

#define MAX_EVENT_MATCHES 128 /* The most events that one wildcard may match. */
#define MAX_LISTED_EVENTS 5000

enum event_source {
	FROM_NOWHERE, /* No source given. In a pattern, that matches any source. */
	FROM_UPROBE,
	FROM_USDT,
	FROM_TRACEPOINT,
	FROM_SOFTWARE,
	FROM_HARDWARE,
	FROM_KPROBE,
	EVENT_SOURCE_COUNT
};

extern const char *const event_source_names[EVENT_SOURCE_COUNT];

struct event_spec {
	uint32_t source; /* enum event_source */
	uint32_t period; /* Of a counter; 0 for its default. */
	char path[256]; /* Absolute, or a mapped file's name, or empty for any mapped file. */
	char name[200]; /* With its provider or group, if it has one. */
};

static inline bool event_is_in_process(const struct event_spec *spec)
{
	return spec->source == FROM_UPROBE || spec->source == FROM_USDT;
}

enum event_source event_source_of(const char *text); /* By its prefix. */
int event_spec_parse(const char *text, struct event_spec *ret, struct error *error);
/* For listings, where the source, the provider and the group may be left out. */
int event_pattern_parse(const char *text, struct event_spec *ret, struct error *error);
/* `group` is NULL for an event that has none. */
bool event_spec_matches(const struct event_spec *spec, const char *group, const char *name);
