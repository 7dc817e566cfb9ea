#include "model/flaw.h"

#include <stdio.h>

static const struct {
	enum flaw_class class;
	const char *name;
} flaws[FLAW_LIMIT] = {
#define X(id, number, class, name) [number] = {FLAW_CLASS_##class, name},
	FLAWS(X)
#undef X
};

enum flaw_class flaw_class(enum flaw flaw)
{
	return (unsigned)flaw < FLAW_LIMIT ? flaws[flaw].class : FLAW_CLASS_NONE;
}

const char *flaw_name(enum flaw flaw)
{
	return (unsigned)flaw < FLAW_LIMIT ? flaws[flaw].name : NULL;
}

const char *flaw_marker(enum flaw flaw)
{
	switch (flaw_class(flaw)) {
	case FLAW_CLASS_CUT:
		return "[truncated]";
	case FLAW_CLASS_LOST:
		return flaw == FLAW_OVER_BUDGET ? "[over budget]" : "[lost]";
	case FLAW_CLASS_NO_USER_STACK:
		return flaw == FLAW_IN_EXEC ? "[exec]" : "[exit]";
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
