#include "report/write/svg/flame.h"

#include <math.h>

#include "base/huge_pages.h"
#include "model/budget.h"

/* A box's size class is log2 of the whole graph's width over its own. */
#define SIZE_CLASSES 64

/*
 * In sorted order, the paths under one box are a run, and its amount is a difference of two running
 * sums. So no tree is built, and a box that is left out costs no memory.
 */
struct sweep {
	const struct view *view;
	const uint32_t *order;
	const uint32_t *shared; /* How many frames each path shares with the one before it. */
	const struct amount *sums; /* Of the paths before each one. */
	size_t size_counts[SIZE_CLASSES];
	int classes_kept;
	struct flame flame;
};

static struct amount amount_between(const struct sweep *sweep, uint32_t first, uint32_t end)
{
	const struct amount *low = &sweep->sums[first];
	const struct amount *high = &sweep->sums[end];

	return (struct amount){high->value - low->value, high->variance - low->variance,
	                       high->before - low->before,
	                       high->before_variance - low->before_variance};
}

static int size_class(const struct sweep *sweep, const struct amount *amount)
{
	double ratio = extent(&sweep->view->total) / extent(amount);

	return ratio < 0x1p63 ? MAX(ilogb(ratio), 0) : SIZE_CLASSES - 1;
}

/* The boxes from `depth` up to `end_depth`, which all lie over the same run of paths. */
static void close_boxes(struct sweep *sweep, uint32_t first, uint32_t end, uint32_t depth,
                        uint32_t end_depth)
{
	struct amount amount = amount_between(sweep, first, end);
	int class = size_class(sweep, &amount);
	uint32_t id = sweep->order[first];

	sweep->size_counts[class] += end_depth - depth;
	for (; class < sweep->classes_kept && depth < end_depth; depth++) {
		struct stack path = view_path(sweep->view, id);
		double self = depth + 1 == path.depth ? sweep->view->amounts.items[id].value : 0;
		VECTOR_PUSH(sweep->flame.boxes,
		            (struct box){path.frames[depth], depth, first,
		                         extent(&sweep->sums[first]), self, amount});
	}
}

/* Boxes that one path opened and that are still open. */
struct opening {
	uint32_t path, depth, end_depth;
};

static void run_sweep(struct sweep *sweep)
{
	uint32_t count = sweep->view->paths.count;
	VECTOR(struct opening) open = {0};

	for (uint32_t i = 0; i <= count; i++) {
		uint32_t shared = sweep->shared[i];
		while (open.count > 0 && open.items[open.count - 1].end_depth > shared) {
			struct opening *last = &open.items[open.count - 1];
			close_boxes(sweep, last->path, i, MAX(last->depth, shared),
			            last->end_depth);
			last->end_depth = shared;
			open.count -= last->depth >= shared;
		}
		if (i < count)
			VECTOR_PUSH(open, (struct opening){
						  i, shared,
						  view_path(sweep->view, sweep->order[i]).depth});
	}
	free(open.items);
}

static int compare_boxes(const void *left, const void *right)
{
	const struct box *first = left;
	const struct box *second = right;

	return COMPARE(first->first_path, second->first_path)
	               ?: COMPARE(first->depth, second->depth);
}

struct flame flame_of(const struct view *view)
{
	size_t count = view->paths.count;
	AUTO_FREE uint32_t *shared = NULL;
	AUTO_FREE uint32_t *order = view_sorted_paths(view, &shared);
	AUTO_FREE struct amount *sums = allocate_at_once(count + 1, sizeof(*sums));
	struct sweep sweep = {view, order, shared, sums};

	for (size_t i = 0; i < count; i++) {
		sums[i + 1] = sums[i];
		amount_add(&sums[i + 1], &view->amounts.items[order[i]]);
	}

	/* The first sweep only counts the boxes of each size. */
	run_sweep(&sweep);
	size_t total = 0;
	/* Leave memory for sorting the boxes, which takes as much again. */
	size_t most = MIN(FLAME_MAX_BOXES, budget_large_slot() / 8 / sizeof(struct box));
	for (int class = 0; class < SIZE_CLASSES; class ++) {
		total += sweep.size_counts[class];
		if (total <= most || class == 0)
			sweep.classes_kept = class + 1;
	}
	run_sweep(&sweep);
	sweep.flame.omitted = total - sweep.flame.boxes.count;
	sort_array(sweep.flame.boxes.items, sweep.flame.boxes.count, sizeof(struct box),
	           compare_boxes);
	return sweep.flame;
}
