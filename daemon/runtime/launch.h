/* How a process was started, and as whom. Reading it may block. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/buffer.h"

struct credentials {
	uint32_t inner_pid; /* Its pid in its own pid namespace. */
	uint32_t inner_tid; /* Likewise, the id of the thread that was looked up. */
	bool is_nested; /* It is in a pid namespace below that of /proc. */
	uid_t real_user, user;
	gid_t group;
	int64_t started; /* CLOCK_MONOTONIC, at most one clock tick early. */
};

bool credentials_read(uint32_t pid, struct credentials *ret);

/* Both hold NUL-ended strings. The environment may hold secrets, so it is not kept for long. */
struct launch {
	struct buffer arguments, environment;
};

bool launch_read(uint32_t pid, struct launch *ret);
void launch_deinit(struct launch *launch);
#define AUTO_LAUNCH __attribute__((cleanup(launch_deinit)))

/* Appends the words of a variable, or of the arguments if that is NULL, each after a space. */
void launch_add_words(const struct launch *launch, const char *variable, struct buffer *words);
