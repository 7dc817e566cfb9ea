/* What exchange.c and query.c share. */
#pragma once

#include "http/reply.h"
#include "server/exchange.h"

enum step {
	STEP_BEGIN,
	STEP_FLUSH,
	STEP_GATHER,
	STEP_ANSWER,
	STEP_SEND
};

struct exchange_state {
	const struct route *route;
	struct listener *listener;
	void *options;
	enum step next;
	int status;
	struct error error;
	struct reply reply;
	bool is_head;

	struct event *timer;
	struct flush_wait flush;
	struct job job;
	int socket; /* A descriptor of our own, which stays valid for the worker. */
	struct event *hangup; /* While it is held. */
	void (*cancel)(void *context);
	void *cancel_context;

	/* For a query's worker. */
	bool must_be_small; /* No memory is left for streaming. */
	bool is_short_of_memory; /* If it fails, max_memory is the cause. */
	size_t working_bytes; /* What the writer is taken to hold. */
	size_t streaming_bytes; /* What the listener counts for it. */
};

/* Frees the profile and the JSON. */
void exchange_release_results(struct exchange *exchange);
/* The answer step of a route that reads the history or a capture. For a worker thread. */
void query_run(struct exchange *exchange);
