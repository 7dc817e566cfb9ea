/*
 * A runtime's NAME_releases.h has a line of offsets for each release, which tests/layouts.py
 * generates from that release's headers. The script reads the comment on each member in
 * NAME_layout.h, which names a member of a type, "sizeof" and a type, or a constant; "|" separates
 * alternatives. A value that a release lacks is 0.
 */
#pragma once

#include <string.h>

#include "model/interpreter.h"

/* Each line's first two fields. `variant` is a build option, or the first patch that it fits. */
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
