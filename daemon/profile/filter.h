/* Filters over stacks. The four patterns have pprof's meaning, and are applied in its order. */
#pragma once

#include "profile/select.h"

/* A zeroed filter changes nothing. A pattern tests a frame's name, source file and module. */
struct filter {
	struct pattern focus; /* Keeps the stacks that hold a match. */
	struct pattern ignore; /* Drops the stacks that hold a match. */
	struct pattern hide; /* Takes matching frames out of their stacks. */
	/* Starts each stack at its outermost match, and drops stacks without one. */
	struct pattern show_from;
	bool user_only, kernel_only; /* Remove kernel frames, or user frames. */
	bool without_inlined; /* Counts inlined code as the function that holds it. */
};

bool filter_is_set(const struct filter *filter);
/* After profile_filter(): fails if a pattern has reached a limit, which leaves the result short. */
int filter_check(const struct filter *filter, struct error *error);
/* A new profile. A row is dropped once no frame of its stack is left. */
struct profile *profile_filter(const struct profile *profile, const struct filter *filter);
