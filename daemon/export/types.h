/* The types of profile that can be pushed. */
#pragma once

#include "base/clock.h"
#include "profile/type.h"

enum export_type {
	EXPORT_CPU,
	EXPORT_OFFCPU,
	EXPORT_RSS,
	EXPORT_TYPE_COUNT,
};

#define ALL_EXPORT_TYPES ((1U << EXPORT_TYPE_COUNT) - 1)

struct export_type_info {
	enum profile_type type;
	int64_t delay; /* A window goes once history reaches this far past it. */
};

extern const struct export_type_info export_types[EXPORT_TYPE_COUNT];
/* A uint32_t with bits by enum export_type, from a list such as "cpu,rss". */
extern const struct option_type option_export_types;
