/* A sender for each destination. One that keeps its name over a reload keeps its counters. */
#pragma once

#include "export/sender.h"

/* Zeroed, it has none. */
struct senders {
	struct sender *items[MAX_DESTINATIONS];
};

/* In the order of their settings. NULL where a section has no url. */
struct destinations {
	struct destination *items[MAX_DESTINATIONS];
};

/* Replaces what `destinations` holds. */
int destinations_create(const struct export_settings settings[static MAX_DESTINATIONS],
                        const char *hostname, struct destinations *destinations,
                        struct error *error);
void destinations_deinit(struct destinations *destinations);

/* Takes the destinations, and stops pushing to any other. */
void senders_configure(struct senders *senders, struct history *history,
                       struct destinations *destinations);
void senders_deinit(struct senders *senders);
/* Sets "push" for [push], and "destinations" for the others by name. */
void senders_describe(const struct senders *senders, json_t *status);
