/* When Ember runs in a pod, watches this node's pods on the API server, as its service account. */
#pragma once

#include <event2/event.h>
#include <jansson.h>
#include <stdbool.h>

struct pod_watch;

/* NULL outside Kubernetes. `take` gets descriptions on the loop, and NULL after a failure. */
struct pod_watch *pod_watch_start(struct event_base *loop,
                                  void (*take)(void *context, json_t *descriptions), void *context);

bool pod_watch_is_failing(const struct pod_watch *watch);
json_t *pod_watch_status(const struct pod_watch *watch); /* A new object. */
