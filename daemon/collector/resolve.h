/* From a raw sample to a row: unwinds it, names it, labels it, and adds it to its streams. */
#pragma once

#include "collector/pending_lookup.h"

enum patience {
	MAY_WAIT,
	MUST_FINISH, /* Whatever is missing is marked in the stack. */
};

/* Resolves the sample, or leaves it alone and says what it waits for. Never blocks. */
struct pending_lookup resolve(struct collector *collector, struct resolver_input *input,
                              enum patience patience);
