/* Frames and stacks from formats that say little more than a name. */
#pragma once

#include "ember/limits.h"
#include "profile/profile.h"

/* Leaves room for the root frames, marker and kernel frames of Ember's own deepest stacks. */
#define MAX_FOREIGN_FRAMES (EMBER_MAX_FRAMES + 256)

/* Adds the frame, and infers its kind and gap reason from its name and module where it can. */
uint32_t foreign_add_frame(struct profile *profile, struct frame frame);

/* If `*id` is a native frame, sets it to a copy whose kind is FRAME_KERNEL. */
void foreign_mark_kernel(struct profile *profile, uint32_t *id);

/* Frame ids, the root first. */
struct frame_list {
	uint32_t *items;
	size_t count, capacity;
};

/* A stack past the limit keeps its first frame, a marker, and the frames nearest the leaf. */
uint32_t foreign_add_stack(struct profile *profile, const struct frame_list *frames);

/* Sets both the comm and the thread label to this name. */
void foreign_name_thread(struct profile *profile, struct labels *labels, const char *name,
                         size_t length);

/* Sets the unit of weights by its name, and returns what a value is multiplied by. */
double foreign_set_unit(struct profile_info *info, const char *name);

/*
 * Demangled, and without parameters, hash, symbol version or clone suffix. What is not a name of
 * compiled code or Java stays as it is. `text` may lie in the profile.
 */
uint32_t foreign_add_name(struct profile *profile, const char *text, size_t length);

/* Java's methods and C++'s function templates are printed with their return type first. */
const char *skip_return_type(const char *name);
