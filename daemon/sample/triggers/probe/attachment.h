/*
 * An attachment holds the probes placed for one event spec. A capture has one attachment for
 * --event, and a second for --until if that is given.
 */
#pragma once

#include "sample/triggers/probe/probe_parameters.h"
#include "sample/triggers/probes.h"
#include "sample/triggers/trigger.h"

struct probed_task {
	uint32_t tid;
	struct probes probes;
};

/* Starts zeroed but for the fields up to `role`. */
struct attachment {
	struct trigger *trigger;
	struct prober prober;
	const struct event_spec *spec;
	struct weight_choice weight;
	/* The stream and its serial; with --until, whether this begins or ends the interval. */
	union probe_action role;

	struct probes in_kernel;
	struct probe_search search;
	VECTOR(struct probed_task) tasks;
};

/* The BPF cookie for one probe: its own action, plus the fields common to the attachment. */
static inline uint64_t attachment_cookie(const struct attachment *attachment,
                                         union probe_action action)
{
	if (attachment->role.pairing)
		action = attachment->role;
	action.stream = attachment->role.stream;
	action.serial = attachment->role.serial;
	action.is_in_process = event_is_in_process(attachment->spec);
	return action.bits;
}

/* The *_list() functions add each matching spec with this, up to one over MAX_LISTED_EVENTS. */
static inline void listing_add(struct intern *listing, enum event_source source, const char *name)
{
	AUTO_FREE char *line = format_text("%s:%s", event_source_names[source], name);

	if (listing->count <= MAX_LISTED_EVENTS)
		intern_add(listing, line, strlen(line));
}

int user_events_attach(struct attachment *attachment, const struct stream_request *request,
                       struct error *error);
/* Probes a command's new descendants. `error` is set if that fails. */
void user_events_follow(struct attachment *attachment, struct error *error);
void user_events_detach(struct attachment *attachment);
int user_events_list(const struct event_spec *pattern, const struct stream_request *request,
                     struct intern *listing, struct error *error);

int tracepoints_attach(struct attachment *attachment, struct error *error);
int tracepoints_list(const struct event_spec *pattern, struct intern *listing, struct error *error);

int perf_counters_attach(struct attachment *attachment, struct error *error);
int perf_counters_list(const struct event_spec *pattern, struct intern *listing,
                       struct error *error);

int kprobes_attach(struct attachment *attachment, struct error *error);
int kprobes_list(const struct event_spec *pattern, struct intern *listing, struct error *error);

/* Reads a file of tracefs into `text`, replacing what was there. */
int tracefs_read(const char *path, struct buffer *text, struct error *error);
