/*
 * A runtime's NAME_releases.h has a line of offsets for each release, which tests/layouts.py writes
 * from that release's headers. In NAME_layout.h, each member's comment tells it what to ask for:
 * a member of a type, "sizeof" and a type, or a constant; and after "|" what to try next. One that
 * a release lacks is 0.
 */
#pragma once

#include <string.h>

#include "model/interpreter.h"

/* A line opens with these. A variant is a build option, or the first patch that it holds for. */
struct release {
	__u16 version, variant;
};

static inline const void *find_release(const void *lines, size_t count, size_t size,
                                       struct release wanted)
{
	const void *found = NULL;

	for (const char *line = lines; count--; line += size) {
		struct release each;
		memcpy(&each, line, sizeof(each));
		if (each.version == wanted.version && each.variant <= wanted.variant)
			found = line;
	}
	return found;
}

/* NULL if there is none. */
#define FIND_RELEASE(lines, ...) \
	find_release(lines, ARRAY_LENGTH(lines), sizeof(*(lines)), (struct release){__VA_ARGS__})
