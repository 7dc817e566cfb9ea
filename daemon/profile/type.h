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
	/* If set, such as "goroutines", a count is their mean number over the capture. */
	const char *averages;
	bool is_sensitive; /* It can show secrets, so it is for root unless the config grants it. */
	/* Its totals are histogram bins: each counts and sums events of nearly one size. */
	bool has_bins;
	/* Only for the flight recorder's own commands: --type does not offer it. */
	bool is_internal;
	/* If not 0, the type that is captured instead under --value time. */
	enum profile_type by_time;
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
