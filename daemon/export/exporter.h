/*
 * An exporter speaks one backend's protocol. The rest is shared: for each destination, an outbox
 * cuts the history into batches and keeps bookmarks of what is unsent, and a sender posts them and
 * retries. A new exporter is a folder that defines NAME_exporter, and a line below.
 */
#pragma once

#include "export/batch.h"

struct evhttp_request;

enum export_outcome {
	EXPORT_UNAVAILABLE, /* All batches wait. */
	EXPORT_ACCEPTED,
	EXPORT_REJECTED, /* The batch is at fault, and is dropped. */
	EXPORT_TOO_LARGE, /* It is split if it can be. */
	/*
	 * Either may be at fault, the batch or the backend. The batch is dropped if it keeps
	 * failing while others are accepted.
	 */
	EXPORT_FAILED,
	EXPORT_THROTTLED, /* As EXPORT_FAILED, but the batch is split before it is dropped. */
	EXPORT_RATE_LIMITED, /* By a limit that a whole fleet shares. The batch is never dropped. */
};

struct export_answer {
	enum export_outcome outcome;
	char *message; /* The backend's message, or NULL to quote the body. The caller frees it. */
};

struct export_limits {
	size_t max_batch_size, max_batch_rows, max_labels, bytes_per_second;
	int64_t max_lead; /* How far ahead of the clock a sample may be. */
};

extern const struct export_limits pyroscope_limits;

struct exporter {
	const char *name, *route, *example_url;
	uint32_t types; /* What is sent unless the config says: bits by enum export_type. */
	const char
		*label_punctuation; /* What a label's name may hold besides letters and digits. */
	const struct export_limits *limits;
	bool takes_traces; /* Otherwise the samples of different requests are summed. */

	/* Sets the batch's `stacks`, and its `body` with gzip, from the rows of one service. */
	void (*encode)(const struct profile *profile, const struct destination *destination,
	               struct export_batch *batch);
	/* Adds the body, and the protocol's own headers. */
	void (*fill_request)(struct evhttp_request *request, const struct destination *destination,
	                     const struct export_batch *batch);
	struct export_answer (*read_answer)(int http_status, const uint8_t *body, size_t size);
};

#define EXPORTERS(X) X(pyroscope) X(otlp)

#define DECLARE_EXPORTER(name) extern const struct exporter name##_exporter;

EXPORTERS(DECLARE_EXPORTER)
extern const struct exporter *const exporters[];
