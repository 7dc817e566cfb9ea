/* For each flaw, why it happens and what the user can do about it. */
#pragma once

#include "model/flaw.h"

struct remedy {
	const char *why, *fix;
};

struct remedy flaw_remedy(enum flaw flaw);
