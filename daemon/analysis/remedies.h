/* For each gap reason, why it happens and what the user can do about it. */
#pragma once

#include "model/gap_reason.h"

struct remedy {
	const char *why, *fix;
};

struct remedy gap_remedy(enum gap_reason gap);
