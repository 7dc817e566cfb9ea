#include "model/gap_reason.h"

#include <stdio.h>

static const struct {
	enum gap_class class;
	const char *name;
} gaps[GAP_LIMIT] = {
#define X(id, number, class, name) [number] = {GAP_CLASS_##class, name},
	GAP_REASONS(X)
#undef X
};

enum gap_class gap_class(enum gap_reason gap)
{
	return (unsigned)gap < GAP_LIMIT ? gaps[gap].class : GAP_CLASS_NONE;
}

const char *gap_name(enum gap_reason gap)
{
	return (unsigned)gap < GAP_LIMIT ? gaps[gap].name : NULL;
}

const char *gap_marker(enum gap_reason gap)
{
	switch (gap_class(gap)) {
	case GAP_CLASS_CUT:
		return "[truncated]";
	case GAP_CLASS_LOST:
		return gap == GAP_OVER_BUDGET ? "[over budget]" : "[lost]";
	case GAP_CLASS_NO_USER_STACK:
		return gap == GAP_IN_EXEC ? "[exec]" : "[exit]";
	default:
		return "[unknown]";
	}
}

struct marker_name missing_frames_marker(const char *language)
{
	struct marker_name name;

	snprintf(name.text, sizeof(name.text), "[%s" MISSING_FRAMES_ENDING, language);
	return name;
}
