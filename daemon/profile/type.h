/* What a profile measures. ember/profile_types.h lists the types. */
#pragma once

#include "ember/profile_types.h"
#include "options/option.h"

/* The unit of a row's weight. */
enum weight_unit {
	WEIGHT_EVENTS,
	WEIGHT_NANOSECONDS,
	WEIGHT_BYTES,
};

struct profile_type_info {
	const char *name;
	const char *title;
	enum weight_unit unit;
	const char *event; /* What rows count, where that is not samples. */
	const char *probe_warning; /* Only for the types that place probes in a process. */
	bool keeps_rows; /* In the history its rows are never summed, and keep their times. */
	const char
		*averages; /* If not NULL, counts are the mean number of these over the capture. */
	bool is_sensitive; /* It can show secrets, so it is for root unless the config grants it. */
	bool has_bins; /* Each of its totals counts events of nearly one size, and sums the sizes.
	                */
	bool is_internal; /* The recorder keeps it for a command of its own: --type lacks it. */
};

extern const struct profile_type_info profile_types[PROFILE_TYPE_COUNT];

static inline bool profile_type_has_waits(enum profile_type type)
{
	return type == PROFILE_OFFCPU || type == PROFILE_WALL || type == PROFILE_LOCK;
}

/* Reads an enum profile_type by its name. */
extern const struct option_type option_profile_type;
/* --type alone, for a target that is an enum profile_type. */
extern const struct option_group profile_type_options;
