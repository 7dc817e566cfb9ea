#include "store/excerpt.h"

#include "profile/merge.h"

struct cutter {
	struct copier ids;
	uint32_t *modules;
	struct origins *origins;
};

void origins_deinit(struct origins *origins)
{
	free(origins->frames.items);
	free(origins->stacks.items);
}

static uint32_t cut_string(struct cutter *cutter, uint32_t id)
{
	const struct intern *strings = &cutter->ids.from->strings;

	if (id && !cutter->ids.strings[id])
		cutter->ids.strings[id] =
			intern_append_lazily(&cutter->ids.to->strings, intern_key(strings, id),
		                             intern_key_size(strings, id));
	return cutter->ids.strings[id];
}

static uint32_t cut_module(struct cutter *cutter, uint32_t id)
{
	if (id && !cutter->modules[id]) {
		struct module module = *profile_module(cutter->ids.from, id);
		module.path = cut_string(cutter, module.path);
		module.build_id = cut_string(cutter, module.build_id);
		cutter->modules[id] =
			intern_append_lazily(&cutter->ids.to->modules, &module, sizeof(module));
	}
	return cutter->modules[id];
}

/* Only numbers the frames, which cut_frames() copies. */
static uint32_t cut_stack(struct cutter *cutter, uint32_t id)
{
	struct copier *ids = &cutter->ids;

	if (!id || ids->stacks[id])
		return ids->stacks[id];

	struct stack stack = profile_stack(ids->from, id);
	RESERVE(ids->scratch.items, ids->scratch.capacity, stack.depth);
	for (size_t i = 0; i < stack.depth; i++) {
		uint32_t frame = stack.frames[i];
		if (frame && !ids->frames[frame]) {
			ids->frames[frame] = cutter->origins->frames.count;
			VECTOR_PUSH(cutter->origins->frames, frame);
		}
		ids->scratch.items[i] = ids->frames[frame];
	}
	VECTOR_PUSH(cutter->origins->stacks, id);
	return ids->stacks[id] = intern_append_lazily(&ids->to->stacks, ids->scratch.items,
	                                              stack.depth * sizeof(uint32_t));
}

/* Seconds pass between batches, so the caches are cold. Short loops let the misses overlap. */
static void cut_frames(struct cutter *cutter)
{
	const struct id_list *used = &cutter->origins->frames;
	const struct frame *all = profile_frame(cutter->ids.from, 0);
	AUTO_FREE struct frame *frames = reallocate(NULL, used->count, sizeof(*frames));

	for (size_t id = 1; id < used->count; id++)
		frames[id] = all[used->items[id]];
	for (size_t id = 1; id < used->count; id++)
		__builtin_prefetch(profile_string(cutter->ids.from, frames[id].name));
	for (size_t id = 1; id < used->count; id++) {
		frames[id].name = cut_string(cutter, frames[id].name);
		frames[id].module = cut_module(cutter, frames[id].module);
		frames[id].file = cut_string(cutter, frames[id].file);
		intern_append_lazily(&cutter->ids.to->frames, &frames[id], sizeof(*frames));
	}
}

static uint32_t cut_labels(struct cutter *cutter, uint32_t id)
{
	if (id && !cutter->ids.label_sets[id]) {
		struct labels labels = *profile_labels(cutter->ids.from, id);
		for (int label = LABEL_FIRST_STRING; label < LABEL_COUNT; label++)
			labels.value[label] = cut_string(cutter, labels.value[label]);
		cutter->ids.label_sets[id] =
			intern_append_lazily(&cutter->ids.to->label_sets, &labels, sizeof(labels));
	}
	return cutter->ids.label_sets[id];
}

struct profile *excerpt_of(const struct profile *profile, struct origins *ret)
{
	struct profile *excerpt = profile_create_like(profile);
	AUTO_FREE uint32_t *modules = allocate(profile->modules.count, sizeof(*modules));
	struct cutter cutter = {copier_between(excerpt, profile), modules, ret};

	*ret = (struct origins){0};
	VECTOR_PUSH(ret->frames, 0);
	VECTOR_PUSH(ret->stacks, 0);
	RESERVE(excerpt->rows.items, excerpt->rows.capacity, profile->rows.count);
	for (size_t i = 0; i < profile->rows.count; i++) {
		struct row row = profile->rows.items[i];
		row.stack = cut_stack(&cutter, row.stack);
		row.labels = cut_labels(&cutter, row.labels);
		profile_add_row(excerpt, row);
	}
	cut_frames(&cutter);
	copier_deinit(&cutter.ids);
	return excerpt;
}
