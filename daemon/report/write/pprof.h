/* pprof's protocol buffer, for files, scrapers and push. */
#pragma once

#include "report/labels.h"

/* A label for the CPU would multiply the number of samples, so it is written only on request. */
#define PPROF_DEFAULT_LABELS            \
	((LABEL_BIT(LABEL_COUNT) - 1) & \
	 ~(LABEL_BIT(LABEL_CPU) | LABEL_BIT(LABEL_ADVICE) | LABEL_BIT(LABEL_ANCESTORS)))

struct pprof_options {
	uint32_t labels; /* Those that go out, as bits by enum label. */
	struct root_keys roots; /* Labels that become root frames. */
	bool gzip;
};

/*
 * Appends the profile. Rows with the same stack and outgoing labels become one sample, and only
 * what the rows use is written. Returns the number of samples.
 */
size_t pprof_encode(const struct profile *profile, const struct pprof_options *options,
                    struct buffer *out);

/* The names of a type's two sample values: the count's, and the weight's. */
struct pprof_value_names {
	const char *count, *weight;
};

extern const struct pprof_value_names pprof_value_names[PROFILE_TYPE_COUNT];

/* Starts a comment that holds the time sampled, in nanoseconds, where the range has gaps. */
#define PPROF_COVERED_COMMENT "sampled nanoseconds: "
