/* OpenTelemetry's profiles, as the body of an OTLP/HTTP request: for files and for push. */
#pragma once

#include "profile/key_values.h"
#include "report/labels.h"

/* Backends make a series of each value, so ids go out only on request. */
#define OTLP_DEFAULT_LABELS                                                     \
	((LABEL_BIT(LABEL_COUNT) - 1) &                                         \
	 ~(LABEL_BIT(LABEL_PID) | LABEL_BIT(LABEL_TID) | LABEL_BIT(LABEL_CPU) | \
	   LABEL_BIT(LABEL_ADVICE) | LABEL_BIT(LABEL_ANCESTORS)))

#define OTLP_CONTENT_TYPE "application/x-protobuf"
#define OTLP_SERVICE_KEY "service.name"
#define OTLP_HOST_KEY "host.name"
#define OTLP_ID_SIZE 16

struct otlp_options {
	/* Those that samples carry, as bits by enum label. Custom labels are always written. */
	uint32_t labels;
	struct root_keys roots; /* Labels that become root frames. */
	/* Extra resource attributes. A key's first value wins, even over Ember's own. */
	struct key_value_list resource;
	uint8_t *profile_id; /* NULL for none. Only for rows of one resource. */
	bool shows_counts; /* In place of weights. */
};

/*
 * Writes a resource with one profile for each service, container and host. Rows that look the same
 * there become one sample. Returns the number of samples.
 */
size_t otlp_encode(const struct profile *profile, const struct otlp_options *options, FILE *out);
