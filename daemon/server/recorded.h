/* History queries for the flight recorder's data. Some combine several types of profile. */
#pragma once

#include "server/route.h"

/* For the begin step. Has the flush also bring the waits that have not ended. */
int recorded_prepare(struct exchange *exchange, enum profile_type type,
                     const struct wait_selector *waits, struct error *error);

/*
 * As exchange_query_history, for any type that a user can name. `without_idle` applies unless the
 * selector names states.
 */
int recorded_profile(struct exchange *exchange, struct history_query query,
                     struct wait_selector waits, bool without_idle, struct profile **ret,
                     struct error *error);
/* The reports of every stall that overlaps the range, for stalls_find. */
int recorded_stalls(struct exchange *exchange, struct span range, const struct selector *selector,
                    struct profile **ret, struct error *error);
/* The recorded events of all processes up to the end of the range, for events_find. */
int recorded_events(struct exchange *exchange, struct span range, struct profile **ret,
                    struct error *error);
/* Adds the recorded events of the profile's time and processes to it, as rows of no weight. */
int recorded_add_events(struct exchange *exchange, struct profile *profile, struct error *error);
