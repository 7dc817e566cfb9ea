/* The life of each capture, from the request for it until its profile is taken or expires. */
#pragma once

#include "sample/capture_request.h"
#include "server/accumulator.h"
#include "server/capture_targets.h"
#include "server/server.h"

enum capture_state {
	CAPTURE_QUEUED, /* For a stream that is about to come free. */
	CAPTURE_ARMING,
	CAPTURE_RUNNING,
	CAPTURE_STOPPING,
	CAPTURE_DONE,
	CAPTURE_REFUSED,
};

struct capture {
	struct capture_request request; /* First, for CAPTURE_OPTIONS. */
	char id[33]; /* Random, since knowing it gives access to the capture. */
	enum capture_state state;
	struct error refusal;
	struct trigger_parameters parameters;
	struct accumulator gathered;
	struct buffer scalings; /* struct feed_scaling[] */
	int64_t armed_at; /* Since the Unix epoch. */

	/* Set these before captures_start. */
	uint32_t tree;
	bool is_remote;
	const void *owner; /* If not NULL, captures_abandon_owned ends the capture. */
	int64_t lease; /* If not 0, it is abandoned once nobody has asked after it for this long. */

	/* Called as it becomes RUNNING, DONE or REFUSED. While this is set it does not expire. */
	void (*on_change)(struct capture *capture);
	void *watcher;

	struct captures *captures;
	struct capture *prev, *next;
	int64_t asked_at; /* When a client last asked after it, by the monotonic clock. */
	unsigned stream; /* 0 while it has none. */
	bool is_abandoned, was_downsampled;
	struct event *end, *expiry, *target_check;
	struct capture_targets targets;
	struct profile *near_names; /* Names to suggest if the selector matches nothing. */
	struct map_requests *map_requests; /* NULL unless they were asked for. */
};

struct captures *captures_create(struct server *server);
size_t captures_running(const struct captures *captures);
struct capture *captures_find(struct captures *captures, const char *id); /* Renews its lease. */
void captures_abandon_owned(struct captures *captures, const void *owner);

/* Starts a copy of `model`, and takes ownership of its selector. -EBUSY if too many are running. */
int captures_start(struct captures *captures, struct capture *model, struct capture **ret,
                   struct error *error);
/* Sets the profile's unit and measure, since the collector sends only the type. */
void capture_describe(const struct capture *capture, struct profile *profile);
void capture_stop(struct capture *capture);
/* Stops and frees the capture, in any state. The caller must not use it again. */
void capture_abandon(struct capture *capture);

/*
 * captures_hold() charges a profile that waits for a worker to the captures' share of max_memory,
 * downsampling it if need be. It returns the bytes charged, which any thread may release.
 */
size_t captures_hold(struct captures *captures, struct profile *profile);
void captures_release(struct captures *captures, size_t held);

/* What the collector says. `refusal` is NULL for a stream that ran. */
void captures_take_started(struct captures *captures, unsigned stream);
void captures_take_rows(struct captures *captures, unsigned stream, const struct profile *batch);
void captures_take_scalings(struct captures *captures, unsigned stream, const void *bytes,
                            size_t size);
void captures_take_ended(struct captures *captures, unsigned stream, const struct error *refusal);
void captures_amend(struct captures *captures, const struct profile *names);
/* Call it before `dictionary` is dropped: a capture that matches nothing suggests its names. */
void captures_keep_near_names(struct captures *captures, const struct profile *dictionary);
void captures_forget_dictionary(struct captures *captures);
