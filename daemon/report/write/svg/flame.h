/* The boxes of a flame graph: the paths of a view, merged from their roots. */
#pragma once

#include "report/view.h"

/* More than a browser draws with ease. Past it, the narrowest boxes are left out. */
#define FLAME_MAX_BOXES 100000

struct box {
	uint32_t frame;
	uint32_t depth; /* 0 for a root. */
	uint32_t first_path; /* In sorted order. */
	double start; /* The extent of all that lies to its left. */
	double self;
	struct amount amount; /* Including its callees. */
};

struct flame {
	VECTOR(struct box) boxes; /* In preorder: a box, then its callees. */
	size_t omitted;
};

/* What a box's width stands for. In a comparison both sides count, so that nothing vanishes. */
static inline double extent(const struct amount *amount)
{
	return amount->value + amount->before;
}

/* The caller frees `boxes.items`. */
struct flame flame_of(const struct view *view);
