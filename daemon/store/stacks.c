/*
 * Copies stacks from a dictionary into the answer. Copying one stack is mostly cache misses, so the
 * many that are left after a dictionary's last block are copied in batches, whose misses overlap.
 */
#include "base/huge_pages.h"
#include "ember/limits.h"
#include "store/answer.h"

/* Enough for the longest user stack with its inlined calls, and the kernel's. */
#define MAX_DEPTH (8 * EMBER_MAX_FRAMES)
#define BATCH 16

/* The buffer for one stack of a batch. The padding keeps the lanes in different CPU cache sets. */
struct lane {
	uint32_t frames[MAX_DEPTH];
	uint8_t padding[320];
};

uint32_t source_copy_stack(struct source *source, struct pair pair)
{
	const struct pair *nodes = source->dictionary->nodes.items;
	struct profile *profile = source->copier.to;

	if (labelled_stack_is_lost(pair) && !pair.second) {
		uint32_t marker = profile_add_marker(profile, GAP_LOST_UNSTATED);
		return profile_add_stack(profile, &marker, 1);
	}
	/* The walk goes from the leaf to the root, so the frames are put in from the back. */
	uint32_t frames[MAX_DEPTH];
	uint32_t *root = frames + MAX_DEPTH;
	for (uint32_t node = pair.second; node && root > frames; node = nodes[node].first) {
		uint32_t known = source->copier.frames[nodes[node].second];
		*--root = known ? known : copier_frame(&source->copier, nodes[node].second);
	}
	return profile_add_stack(profile, root, frames + MAX_DEPTH - root);
}

/* A flag for each frame. A parent comes before its children, so one pass backwards finds all. */
static uint8_t *find_used_frames(const struct dictionary *dictionary, const uint32_t *ids,
                                 size_t count)
{
	const struct pair *nodes = dictionary->nodes.items;
	AUTO_FREE uint8_t *used_nodes = allocate(dictionary->nodes.count, 1);
	uint8_t *used_frames = allocate(dictionary->names->frames.count, 1);

	for (size_t i = 0; i < count; i++)
		used_nodes[dictionary->labelled_stacks.items[ids[i]].second] = 1;
	for (size_t id = dictionary->nodes.count - 1; id > 0; id--) {
		struct pair node = nodes[id];
		uint8_t is_used = used_nodes[id];
		used_nodes[node.first] |= is_used;
		used_frames[node.second] |= is_used;
	}
	return used_frames;
}

static void copy_frame_batch(struct copier *copier, const uint32_t *ids, size_t count)
{
	struct frame frames[BATCH];
	struct intern_bytes keys[BATCH] = {0};
	uint32_t copies[BATCH];

	for (size_t i = 0; i < count; i++) {
		frames[i] = copier_translate_frame(copier, *profile_frame(copier->from, ids[i]));
		keys[i] = (struct intern_bytes){&frames[i], sizeof(*frames)};
	}
	intern_add_all(&copier->to->frames, keys, count, copies);
	for (size_t i = 0; i < count; i++)
		copier->frames[ids[i]] = copies[i];
}

static void copy_frames(struct source *source, const uint32_t *ids, size_t id_count)
{
	struct copier *copier = &source->copier;
	struct buffer *arena = &copier->to->frames.arena;
	AUTO_FREE uint8_t *used = find_used_frames(source->dictionary, ids, id_count);
	AUTO_FREE uint32_t *frames = allocate(copier->from->frames.count, sizeof(uint32_t));
	size_t count = 0;

	for (uint32_t id = 1; id < copier->from->frames.count; id++)
		if (used[id] && !copier->frames[id])
			frames[count++] = id;

	/* Without addresses, about one frame is left for each name. */
	size_t expected = copier->sums_addresses ? MIN(count, copier->from->strings.count) : count;
	intern_reserve(&copier->to->frames, expected + 1);
	if (copier->to->rows.count == 0)
		RESERVE_AT_ONCE(arena->data, arena->size, arena->capacity,
		                expected * sizeof(struct frame) + 1);
	for (size_t at = 0; at < count; at += BATCH)
		copy_frame_batch(copier, frames + at, MIN(count - at, BATCH));
}

/* Walks the stacks leaf to root in lockstep. A finished walk stays at node 0, its own parent. */
static void copy_stack_batch(struct source *source, struct lane *lanes, const uint32_t *ids,
                             size_t count)
{
	const struct pair *nodes = source->dictionary->nodes.items;
	const uint32_t *frames = source->copier.frames;
	uint32_t at[BATCH] = {0};
	uint32_t depths[BATCH] = {0};
	struct intern_bytes keys[BATCH] = {0};
	uint32_t copies[BATCH];

	for (size_t i = 0; i < count; i++)
		at[i] = source->dictionary->labelled_stacks.items[ids[i]].second;
	for (uint32_t place = MAX_DEPTH, goes_on = 1; goes_on && place-- > 0;) {
		goes_on = 0;
		for (size_t i = 0; i < BATCH; i++) {
			struct pair node = nodes[at[i]];
			depths[i] += at[i] != 0;
			lanes[i].frames[place] = frames[node.second];
			at[i] = node.first;
			goes_on |= node.first;
			__builtin_prefetch(&nodes[node.first]);
		}
	}
	for (size_t i = 0; i < count; i++)
		keys[i] = (struct intern_bytes){lanes[i].frames + MAX_DEPTH - depths[i],
		                                depths[i] * sizeof(uint32_t)};
	intern_add_all(&source->copier.to->stacks, keys, count, copies);
	for (size_t i = 0; i < count; i++)
		source->stacks[ids[i]] = copies[i];
}

void source_copy_stacks(struct source *source, const uint32_t *ids, size_t count)
{
	if (count == 0)
		return;

	AUTO_FREE struct lane *lanes = reallocate(NULL, BATCH, sizeof(*lanes));
	copy_frames(source, ids, count);
	intern_reserve(&source->copier.to->stacks, count + 1);
	for (size_t at = 0; at < count; at += BATCH) {
		for (size_t next = at + BATCH; next < MIN(at + BATCH + BATCH, count); next++)
			__builtin_prefetch(&source->dictionary->labelled_stacks.items[ids[next]]);
		copy_stack_batch(source, lanes, ids + at, MIN(count - at, BATCH));
	}
}
