/*
 * A three-way quicksort on one frame at a time, so that a prefix which many paths share is read
 * once for each of them, and not once for each comparison.
 */
#include "base/huge_pages.h"
#include "report/order.h"
#include "report/view.h"

#define KEY_FRAMES 7
#define PATHS_AHEAD 8

/* Holds the ranks of a path's next few frames, so that most steps touch no other memory. */
struct key {
	uint32_t path;
	uint32_t ranks[KEY_FRAMES]; /* From 1; 0 past the leaf. */
};

/* Keys whose paths agree on their first `depth` frames. */
struct run {
	uint32_t start, end, depth;
};

struct sorter {
	const struct view *view;
	const uint32_t *ranks; /* Of each frame. */
	struct key *keys;
	uint32_t *shared;
	VECTOR(struct run) pending;
	unsigned short random[3];
};

static int compare_frames(const void *left, const void *right, void *context)
{
	const struct view *view = context;
	uint32_t first = *(const uint32_t *)left;
	uint32_t second = *(const uint32_t *)right;
	int order = strcmp(view_name(view, first), view_name(view, second));

	return order ?: COMPARE(view->frames.items[first].kind, view->frames.items[second].kind);
}

static void load_keys(struct sorter *sorter, struct run run)
{
	for (struct key *key = sorter->keys + run.start; key < sorter->keys + run.end; key++) {
		if (key + PATHS_AHEAD < sorter->keys + run.end)
			__builtin_prefetch(view_path(sorter->view, key[PATHS_AHEAD].path).frames +
			                   run.depth);
		struct stack path = view_path(sorter->view, key->path);
		for (size_t i = 0, at = run.depth; i < KEY_FRAMES; i++, at++)
			key->ranks[i] = at < path.depth ? sorter->ranks[path.frames[at]] : 0;
	}
}

static void schedule(struct sorter *sorter, struct run run, bool went_deeper)
{
	if (run.end - run.start < 2)
		return;
	if (went_deeper && run.depth % KEY_FRAMES == 0)
		load_keys(sorter, run);
	VECTOR_PUSH(sorter->pending, run);
}

static void swap_keys(struct key *one, struct key *other)
{
	struct key first = *one;

	*one = *other;
	*other = first;
}

static void split(struct sorter *sorter, struct run run)
{
	struct key *keys = sorter->keys;
	size_t column = run.depth % KEY_FRAMES;
	uint32_t pivot =
		keys[run.start + nrand48(sorter->random) % (run.end - run.start)].ranks[column];
	uint32_t low = run.start;
	uint32_t high = run.end;

	for (uint32_t at = low; at < high;) {
		if (keys[at].ranks[column] < pivot)
			swap_keys(&keys[at++], &keys[low++]);
		else if (keys[at].ranks[column] > pivot)
			swap_keys(&keys[at], &keys[--high]);
		else
			at++;
	}
	if (low > run.start)
		sorter->shared[low] = run.depth;
	if (high < run.end)
		sorter->shared[high] = run.depth;
	schedule(sorter, (struct run){run.start, low, run.depth}, false);
	schedule(sorter, (struct run){high, run.end, run.depth}, false);
	schedule(sorter, (struct run){low, high, run.depth + 1}, true);
}

uint32_t *view_sorted_paths(const struct view *view, uint32_t **ret_shared)
{
	uint32_t count = view->paths.count;
	AUTO_FREE uint32_t *by_name = sorted_ids(view->frames.count, compare_frames, view);
	AUTO_FREE uint32_t *ranks = allocate(view->frames.count, sizeof(*ranks));
	AUTO_FREE struct key *keys = allocate_at_once(count, sizeof(*keys));
	AUTO_FREE uint32_t *shared = allocate((size_t)count + 1, sizeof(*shared));
	uint32_t *order = allocate(count, sizeof(*order));
	struct sorter sorter = {view, ranks, keys, shared};

	for (size_t i = 0; i < view->frames.count; i++)
		ranks[by_name[i]] = i + 1;
	for (uint32_t i = 0; i < count; i++)
		keys[i].path = i;
	schedule(&sorter, (struct run){0, count, 0}, true);
	while (sorter.pending.count > 0)
		split(&sorter, sorter.pending.items[--sorter.pending.count]);
	free(sorter.pending.items);
	for (uint32_t i = 0; i < count; i++)
		order[i] = keys[i].path;
	if (ret_shared)
		*ret_shared = TAKE(shared);
	return order;
}
