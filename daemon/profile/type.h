/* What a profile measures. The numbers are stored, so new types go at the end. */
#pragma once

#include "options/option.h"

enum profile_type {
	PROFILE_OTHER, /* Read from a file that names its own measure, or none. */
	PROFILE_CPU,
	PROFILE_OFFCPU,
	PROFILE_WALL,
	PROFILE_LOCK,
	PROFILE_SYSCALL,
	PROFILE_ALLOC,
	PROFILE_INUSE,
	PROFILE_FAULTS,
	PROFILE_SPAWN,
	PROFILE_TYPE_COUNT,
};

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
};

extern const struct profile_type_info profile_types[PROFILE_TYPE_COUNT];

/* Reads an enum profile_type by its name. */
extern const struct option_type option_profile_type;
/* --type alone, for a target that is an enum profile_type. */
extern const struct option_group profile_type_options;
