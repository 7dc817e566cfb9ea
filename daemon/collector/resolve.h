/* From a raw sample to a row: unwinds it, names it, labels it, and adds it to its streams. */
#pragma once

#include "collector/need.h"

enum patience {
	MAY_WAIT,
	MUST_FINISH, /* Whatever is missing is marked in the stack. */
};

/* Tallies the sample, or leaves it alone and says what it waits for. Never blocks. */
struct need resolve(struct collector *collector, struct subject *subject, enum patience patience);
