#include "report/roots.h"

#include <string.h>

uint32_t profile_add_roots(struct profile *profile, const struct row *row,
                           const struct root_keys *roots)
{
	size_t depth = profile_stack(profile, row->stack).depth;
	AUTO_FREE uint32_t *frames = allocate(roots->count + depth, sizeof(*frames));
	char name[ROOT_NAME_SIZE];
	size_t count = 0;

	for (size_t i = 0; i < roots->count; i++) {
		if (root_is_in_stack(profile, row->labels, &roots->keys[i]))
			continue;
		root_name(profile, row->labels, &roots->keys[i], name);
		frames[count++] = profile_add_frame(
			profile, &(struct frame){.name = profile_add_string(profile, name)});
	}
	memcpy(frames + count, profile_stack(profile, row->stack).frames, depth * sizeof(*frames));
	return profile_add_stack(profile, frames, count + depth);
}
