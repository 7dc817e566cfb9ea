/*
 * A profile as it is shown: root frames added, frames merged by their shown name, and rows summed
 * for each distinct path. Two profiles that are added to one view can be compared path by path.
 */
#pragma once

#include "profile/diff.h"
#include "report/measure.h"

/* Continues enum frame_kind. */
enum {
	SHOWN_ROOT = FRAME_KIND_COUNT,
	SHOWN_UNNAMED,
	SHOWN_KIND_COUNT,
};

extern const char *const shown_kind_names[SHOWN_KIND_COUNT];

/* Its strings are borrowed from the profile, and empty where the merged frames disagree. */
struct view_frame {
	uint32_t name;
	uint32_t kind;
	const char *module, *file;
	uint32_t line; /* Only with --lines. */
};

struct view_style {
	bool comm_root; /* The process name is the root unless --by says otherwise. */
	bool split_kinds; /* A kernel function and a library's of the same name stay apart. */
	bool folded_names; /* No name can be misread in a folded line. */
	bool limited; /* --limit counts paths, not functions. */
	bool own_frames; /* Cut a wait's stack after the program's innermost own frame. */
	bool notes_own_frames; /* Keep the whole stack, and record that frame in `charged`. */
	bool reversed; /* Paths start at the leaf. */
};

struct view {
	const struct output_options *options;
	struct view_style style;
	struct intern names, frame_keys, paths;
	VECTOR(struct view_frame) frames;
	VECTOR(struct amount) amounts; /* One for each path. */
	/* For each path, or empty: the frame that its wait is charged to. */
	VECTOR(uint32_t) charged;
	struct amount total;
};

struct view view_start(const struct output_options *options, struct view_style style);
void view_deinit(struct view *view);
#define AUTO_VIEW __attribute__((cleanup(view_deinit)))

/* Borrows the profile. The second form adds the earlier side of a comparison, scaled. */
void view_add(struct view *view, const struct profile *profile, const struct measure *measure);
void view_add_before(struct view *view, const struct profile *profile,
                     const struct measure *measure, double scale);

/* In a limited style, keeps the heaviest --limit paths and sums the rest as "[other]". */
void view_limit_paths(struct view *view);
/*
 * The ids of the paths, sorted frame by frame by name, a path before those that extend it. If
 * asked, it also gives how many frames each shares with the one before it, followed by a 0.
 */
uint32_t *view_sorted_paths(const struct view *view, uint32_t **ret_shared);

static inline const char *view_name(const struct view *view, uint32_t frame)
{
	return intern_key(&view->names, view->frames.items[frame].name);
}

/* Never empty. */
static inline struct stack view_path(const struct view *view, uint32_t id)
{
	return (struct stack){intern_key(&view->paths, id),
	                      intern_key_size(&view->paths, id) / sizeof(uint32_t)};
}

/* How many frames two paths share from their start. */
static inline size_t common_depth(struct stack left, struct stack right)
{
	size_t depth = 0;

	for (size_t most = MIN(left.depth, right.depth); depth < most; depth++)
		if (left.frames[depth] != right.frames[depth])
			break;
	return depth;
}
