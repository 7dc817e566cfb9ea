/* A slice is the time of one thread that a row stands for. */
#pragma once

#include "profile/profile.h"

struct slice {
	uint32_t pid, tid;
	struct span time; /* Empty for an event. */
	const struct row *row;
};

/* One for each row of a process, sorted by thread and then by their ends. The caller frees them. */
struct slice *slices_of(const struct profile *profile, size_t *ret_count);
/* "running", or the state that it waited in. */
const char *slice_state(const struct profile *profile, const struct slice *slice);
/* The frames that are the thread's own. A waker's follow, upside down. */
size_t own_depth(const struct profile *profile, struct stack stack);
