/* The numbers of the streams. This also compiles for BPF. */
#pragma once

#include "ember/limits.h"

enum {
	STREAM_HISTORY, /* The always-on samples. */
	/* Captures take 1 to EMBER_MAX_CAPTURES, as the server picks. */
	STREAM_WALL_HISTORY = 1 + EMBER_MAX_CAPTURES, /* A capture that has no end. */

	/* The flight recorder's streams, which the collector opens by itself. */
	STREAM_WAITS,
	STREAM_STALLS,
	STREAM_GROWTH,
	STREAM_RESIDENT,
	STREAM_EVENTS,
	STREAM_COUNT,
	FIRST_RECORDER_STREAM = STREAM_WAITS,
};

#define CAPTURE_STREAMS ((2U << EMBER_MAX_CAPTURES) - 2)
#define RECORDER_STREAMS ((1U << STREAM_COUNT) - (1U << FIRST_RECORDER_STREAM))
