/* The states that a thread's time is divided into. This also compiles for BPF. */
#pragma once

enum thread_state {
	STATE_NONE, /* The type of profile does not tell. */
	STATE_USER,
	STATE_KERNEL,
	STATE_RUNNABLE,
	STATE_SWAPPING,
	STATE_DISK,
	STATE_NETWORK,
	STATE_SLEEPING,
	STATE_LOCK,
	STATE_IDLE,
	STATE_COUNT,
};

/* The leaf frames for time in STATE_RUNNABLE. */
#define LEAF_RUNNABLE "[runnable]"
#define LEAF_THROTTLED "[throttled]"
/* Follows LEAF_RUNNABLE, and names the process that had the CPU. */
#define LEAF_BEHIND "[behind "

/* As labels, options and JSON spell them. NULL follows the last. */
extern const char *const thread_state_names[STATE_COUNT + 1];
