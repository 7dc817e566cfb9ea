/* A timer of libevent's, in nanoseconds. */
#pragma once

#include <event2/event.h>

#include "base/clock.h"

/* Shortens a pause by up to a quarter at random, so that many hosts do not retry in step. */
static inline int64_t with_jitter(int64_t pause)
{
	return pause - monotonic_now() / MICROSECOND % 256 * pause / 1024;
}

static inline void timer_start(struct event *timer, int64_t delay)
{
	event_add(timer, &(struct timeval){delay / SECOND, delay % SECOND / MICROSECOND});
}
