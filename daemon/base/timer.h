/* A timer of libevent's, in nanoseconds. */
#pragma once

#include <event2/event.h>

#include "base/clock.h"

static inline void timer_start(struct event *timer, int64_t delay)
{
	event_add(timer, &(struct timeval){delay / SECOND, delay % SECOND / MICROSECOND});
}
