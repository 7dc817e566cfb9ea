/* Sends one destination's outbox, with retries and back-off, on a thread of its own. */
#pragma once

#include "export/exporter.h"

struct sender;

/* Idle, and without a thread, until it has a destination. */
struct sender *sender_create(struct history *history);
/* Gives a request that is under way a moment to end, and does not wait for that. */
void sender_stop(struct sender *sender);
/* After sender_stop(). NULL is fine. */
void sender_destroy(struct sender *sender);

/* Takes the destination. NULL stops pushing; what is owed stays owed. */
void sender_configure(struct sender *sender, struct destination *destination);

/* The name of its latest destination. */
const char *sender_name(const struct sender *sender);
/* A new object, or NULL without a destination.  */
json_t *sender_status(struct sender *sender);
