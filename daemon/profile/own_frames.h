/*
 * A wait ends in a library, a system call and the scheduler, which are the same for every program.
 * What tells one wait from another is the program's last own frame.
 */
#pragma once

#include "profile/profile.h"

/* Remembers the class of each frame. The profile must not get new frames meanwhile. */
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

/* Of two frames, the one with the higher rank tells more. */
int frame_rank(struct own_frames *own, uint32_t frame);
bool frame_is_own(struct own_frames *own, uint32_t frame);

/* The frames of a stack from `start` up to `end` say nothing. Markers such as [runnable] follow. */
struct plumbing {
	size_t start, end;
};

struct plumbing find_plumbing(struct own_frames *own, struct stack stack);
