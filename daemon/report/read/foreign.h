/* Frames and stacks from formats that say little more than a name. */
#pragma once

#include "ember/limits.h"
#include "profile/profile.h"

/* Ember's own deepest stacks come back with root frames, a marker and a kernel part on top. */
#define MAX_FOREIGN_FRAMES (EMBER_MAX_FRAMES + 256)

/* Takes the frame's kind and gap reason from its name and its module, where the caller knew no
 * better. */
uint32_t foreign_add_frame(struct profile *profile, struct frame frame);

/* Frame ids, the root first. */
struct frame_list {
	uint32_t *items;
	size_t count, capacity;
};

/* A stack past the limit keeps its first frame, a marker, and the frames nearest the leaf. */
uint32_t foreign_add_stack(struct profile *profile, const struct frame_list *frames);

/* The labels of a thread that another tool knows by this name. */
struct labels foreign_name_thread(struct profile *profile, struct labels labels, const char *name,
                                  size_t length);

/* Sets the unit of weights by its name, and returns what a value is multiplied by. */
double foreign_set_unit(struct profile_info *info, const char *name);
