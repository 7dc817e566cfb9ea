/*
 * An exporter speaks one backend's protocol. The rest is shared: for each destination, an outbox
 * cuts the history into batches and keeps a bookmark of what is unsent, and a sender posts them and
 * retries. A new exporter is a folder that defines NAME_exporter and NAME_options, and a line
 * below.
 */
#pragma once

#include "export/batch.h"
#include "export/destination.h"

struct evhttp_request;

enum export_outcome {
	EXPORT_ACCEPTED,
	EXPORT_REJECTED, /* The batch is at fault, and is dropped. */
	EXPORT_TOO_LARGE, /* It is split if it can be. */
	EXPORT_FAILED, /* The batch or the backend: it is dropped if others pass meanwhile. */
	EXPORT_THROTTLED, /* The same, but it is split first. */
	EXPORT_UNAVAILABLE,
};

struct exporter {
	/* Over a struct export_settings. Its title names the config section and status field. */
	const struct option_group *options;
	unsigned bookmark; /* Below MAX_BOOKMARKS. It is stored, so it never changes. */
	const char *route, *example_url;

	/* The backend's limits. */
	size_t max_batch_size, max_batch_rows, max_labels, bytes_per_second;
	int64_t max_lead; /* How far ahead of the clock a sample may be. */

	int (*check)(const struct export_settings *settings, struct error *error);
	/* Sets the batch's `body`, `plain_size` and `stacks` from the rows of one service. */
	void (*encode)(const struct profile *profile, struct export_batch *batch);
	/* Adds the body, and the protocol's own headers. */
	void (*fill_request)(struct evhttp_request *request, const struct destination *destination,
	                     const struct export_batch *batch);
	enum export_outcome (*outcome_of)(int http_status); /* 0 if no answer came. */
};

#define EXPORTERS(X) X(pyroscope)

#define DECLARE_EXPORTER(name)                        \
	extern const struct exporter name##_exporter; \
	extern const struct option_group name##_options;
#define NUMBER_EXPORTER(name) EXPORTER_##name,

EXPORTERS(DECLARE_EXPORTER)
enum {
	EXPORTERS(NUMBER_EXPORTER) EXPORTER_COUNT
};
extern const struct exporter *const exporters[EXPORTER_COUNT];
