/* Frames and stacks from formats that say little more than a name. */
#pragma once

#include "profile/profile.h"

/* Takes the frame's kind and flaw from its name and its module, where the caller knew no better. */
uint32_t foreign_add_frame(struct profile *profile, struct frame frame);

/* Frame ids, the root first. */
struct frame_list {
	uint32_t *items;
	size_t count, capacity;
};

/* A stack past the limit keeps its first frame, a marker, and the frames nearest the leaf. */
uint32_t foreign_add_stack(struct profile *profile, const struct frame_list *frames);
