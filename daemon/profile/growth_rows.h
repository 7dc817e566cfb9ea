/*
 * How the history keeps resident growth. A sampled page is a row with a count of 1. Its release is
 * a copy of that row with a later time, whose count encodes the page's age in milliseconds.
 */
#pragma once

#include "base/clock.h"
#include "profile/profile.h"

/* `by_exit`: the page was held until its process exited. */
static inline struct row release_row(struct row page, int64_t time, bool by_exit)
{
	int64_t age = MAX(time / MILLISECOND - page.time / MILLISECOND, 0);

	page.time += age * MILLISECOND;
	page.count = (double)(2 + 2 * age + by_exit);
	return page;
}

static inline bool is_release(int64_t count)
{
	return count >= 2;
}

static inline bool is_release_by_exit(int64_t count)
{
	return count % 2;
}

static inline int64_t age_at_release(int64_t count)
{
	return MIN(count / 2 - 1, 3650 * DAY / MILLISECOND) * MILLISECOND;
}
