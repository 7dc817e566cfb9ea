/* A profile's quality, in the words and the JSON that every output shares. */
#pragma once

#include "base/json.h"
#include "profile/quality.h"

struct summary_line {
	char text[256];
};

/*
 * "5,874 samples in 30.0 s, 99.8% complete stacks, 99.1% named frames, 0 lost", and if
 * any do, ", 97.3% lack their runtime's frames"
 */
struct summary_line summary_line(const struct profile *profile);
/* The range that was asked for, or else covered; zeroed if the dates are unknown. */
struct span summary_span(const struct profile *profile);
void quality_to_json(const struct quality *quality, json_t *object); /* Adds its counts. */
/* A new object with the counts of quality_to_json. */
json_t *summary_json(const struct profile *profile);
json_t *summary_notes(const struct profile *profile); /* A new array of strings. */
