#include "model/thread_state.h"

const char *const thread_state_names[STATE_COUNT + 1] = {
	[STATE_NONE] = "",
	[STATE_USER] = "user",
	[STATE_KERNEL] = "kernel",
	[STATE_RUNNABLE] = "runnable",
	[STATE_SWAPPING] = "swapping",
	[STATE_DISK] = "disk",
	[STATE_NETWORK] = "network",
	[STATE_SLEEPING] = "sleeping",
	[STATE_LOCK] = "lock",
	[STATE_IDLE] = "idle",
};
