/* Times and durations are signed nanoseconds everywhere. */
#pragma once

#include <stdint.h>
#include <time.h>

#define MICROSECOND INT64_C(1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

static inline int64_t timespec_nanoseconds(struct timespec time)
{
	return time.tv_sec * SECOND + time.tv_nsec;
}

static inline struct timespec timespec_of(int64_t time)
{
	return (struct timespec){time / SECOND, time % SECOND};
}

static inline int64_t clock_read(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return timespec_nanoseconds(now);
}

static inline int64_t monotonic_now(void)
{
	return clock_read(CLOCK_MONOTONIC);
}

/* 0 once the monotonic time `due` has passed. */
static inline int64_t time_until(int64_t due)
{
	int64_t left = due - monotonic_now();

	return left > 0 ? left : 0;
}

/* Since the Unix epoch. */
static inline int64_t wall_now(void)
{
	return clock_read(CLOCK_REALTIME);
}
