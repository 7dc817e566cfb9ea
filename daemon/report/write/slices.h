/* A slice is the time of one thread that a row stands for. */
#pragma once

#include "profile/profile.h"

struct slice {
	uint32_t pid, tid;
	struct span time; /* Empty for an instant, such as a crash. */
	const struct row *row;
};

/* One for each row that has a pid, sorted by thread and then by end time. The caller frees them. */
struct slice *slices_of(const struct profile *profile, size_t *ret_count);
/* "running", or the state that it waited in. */
const char *slice_state(const struct profile *profile, const struct slice *slice);
/* How many frames are the thread's own. After them come "--" and the waker's, leaf first. */
size_t own_depth(const struct profile *profile, struct stack stack);
