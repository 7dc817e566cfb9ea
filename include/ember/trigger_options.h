/* What a capture asks of its trigger, besides a rate. This also compiles for BPF. */
#pragma once

#include <linux/types.h>

#include "ember/profile_types.h"

/* Zero is every field's default. They come from the server, so any value must be harmless. */
struct trigger_options {
	__u64 period; /* The weight between two samples, if it does not follow from the rate. */
	__u64 min_block, max_block;
	__u32 unwanted_states; /* Bits, by enum thread_state. */
	__u32 flags;
};

enum {
	TRIGGER_WAKERS = 1 << 0, /* Add the stack that ended each wait. */
	TRIGGER_SNAPSHOT = 1 << 1, /* One sample of each thread, at the end. */
};
