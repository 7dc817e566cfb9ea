/*
 * The stack of a wait ends in a library, a system call and the scheduler, which are the same for
 * every program. What tells waits apart is the innermost frame of the program's own code.
 */
#pragma once

#include "profile/profile.h"

/* Caches what kind of code each frame is. The profile must not get new frames meanwhile. */
struct own_frames {
	const struct profile *profile;
	uint8_t *classes;
};

struct own_frames own_frames_of(const struct profile *profile);

static inline void own_frames_deinit(struct own_frames *own)
{
	free(own->classes);
}
#define AUTO_OWN_FRAMES __attribute__((cleanup(own_frames_deinit)))

/* Higher for a frame that says more about a wait, such as the program's own over a library's. */
int frame_rank(struct own_frames *own, uint32_t frame);
bool frame_is_own(struct own_frames *own, uint32_t frame);

/*
 * Frames `start` up to `end` are those that the highest-ranked frame called, and say nothing about
 * the wait. Only markers, such as [runnable], come after `end`.
 */
struct plumbing {
	size_t start, end;
};

struct plumbing find_plumbing(struct own_frames *own, struct stack stack);
