/* How a trigger reaches the collector, from a thread that does not have the lock. */
#pragma once

#include "collector/state.h"

struct sink_context {
	struct collector *collector;
	int stream;
	struct raw_sample *sample; /* What the trigger hands over. */
	const char *note;
	const struct feed_scaling *scalings;
	size_t scaling_count;
};

struct trigger_sink trigger_sink_of(struct sink_context *context);
