/* The functions of a comparison, ranked by how much they changed. */
#pragma once

#include "report/write/graph.h"

struct change {
	uint32_t frame;
	struct function function;
	bool significant; /* Its flat or cum changed by more than sampling noise explains. */
};

/* One for each frame of the view: the significant ones first, each part in the order of --sort. */
struct change *rank_changes(const struct view *view);
