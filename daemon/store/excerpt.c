#include "store/excerpt.h"

#include "profile/merge.h"

void origins_deinit(struct origins *origins)
{
	free(origins->frames.items);
	free(origins->stacks.items);
}

/* Copies a stack and gives its frames new ids. cut_frames() copies the frames later. */
static uint32_t cut_stack(struct copier *ids, struct origins *origins, uint32_t id)
{
	if (!id || ids->stacks[id])
		return ids->stacks[id];

	struct stack stack = profile_stack(ids->from, id);
	RESERVE(ids->scratch.items, ids->scratch.capacity, stack.depth);
	for (size_t i = 0; i < stack.depth; i++) {
		uint32_t frame = stack.frames[i];
		if (frame && !ids->frames[frame]) {
			ids->frames[frame] = origins->frames.count;
			VECTOR_PUSH(origins->frames, frame);
		}
		ids->scratch.items[i] = ids->frames[frame];
	}
	VECTOR_PUSH(origins->stacks, id);
	return ids->stacks[id] = intern_append_lazily(&ids->to->stacks, ids->scratch.items,
	                                              stack.depth * sizeof(uint32_t));
}

/* Seconds pass between batches, so the caches are cold. Short loops let the misses overlap. */
static void cut_frames(struct copier *ids, const struct id_list *used)
{
	const struct frame *all = profile_frame(ids->from, 0);
	AUTO_FREE struct frame *frames = reallocate(NULL, used->count, sizeof(*frames));

	for (size_t id = 1; id < used->count; id++)
		frames[id] = all[used->items[id]];
	for (size_t id = 1; id < used->count; id++)
		__builtin_prefetch(profile_string(ids->from, frames[id].name));
	for (size_t id = 1; id < used->count; id++) {
		frames[id] = copier_translate_frame(ids, frames[id]);
		intern_append_lazily(&ids->to->frames, &frames[id], sizeof(*frames));
	}
}

struct profile *excerpt_of(const struct profile *profile, struct origins *ret)
{
	struct profile *excerpt = profile_create_like(profile);
	AUTO_COPIER struct copier ids = copier_between(excerpt, profile);

	ids.appends = true;
	*ret = (struct origins){0};
	VECTOR_PUSH(ret->frames, 0);
	VECTOR_PUSH(ret->stacks, 0);
	RESERVE(excerpt->rows.items, excerpt->rows.capacity, profile->rows.count);
	for (size_t i = 0; i < profile->rows.count; i++) {
		struct row row = profile->rows.items[i];
		profile_add_row(excerpt,
		                copier_translate_row(&ids, row, cut_stack(&ids, ret, row.stack)));
	}
	cut_frames(&ids, &ret->frames);
	return excerpt;
}
