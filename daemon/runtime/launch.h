/* How a process was started, and as whom. Reading it may block. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/buffer.h"

struct credentials {
	uint32_t inner_pid; /* As the process knows itself. */
	uint32_t inner_tid; /* The same for the thread that was asked. */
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
