/* Feeds Grafana Pyroscope from history, on a thread of its own. */
#pragma once

#include "export/pyroscope/push_target.h"

struct push;

/* Idle, and without a thread, until it has a target. */
struct push *push_create(struct history *history);
/* Gives a request that is under way a moment to end. NULL is fine. */
void push_destroy(struct push *push);

/* Takes the target. NULL stops pushing; what is owed stays owed. */
void push_configure(struct push *push, struct push_target *target);

/* A new object, or NULL without a target.  */
json_t *push_status(struct push *push);
