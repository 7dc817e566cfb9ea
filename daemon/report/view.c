#include "report/view.h"

#include "base/clock.h"
#include "base/huge_pages.h"
#include "base/text.h"
#include "profile/own_frames.h"
#include "profile/waits.h"
#include "report/labels.h"
#include "report/order.h"

#define SHOWN_NAME_SIZE (2 * EMBER_MAX_NAME + 32)

const char *const shown_kind_names[SHOWN_KIND_COUNT] = {
	[FRAME_NATIVE] = "native",   [FRAME_KERNEL] = "kernel",
	[FRAME_JIT] = "jit",         [FRAME_INTERPRETED] = "interpreted",
	[FRAME_INLINED] = "inlined", [FRAME_MARKER] = "marker",
	[SHOWN_ROOT] = "root",       [SHOWN_UNNAMED] = "unnamed",
};

static const char *const annotations[FRAME_KIND_COUNT] = {
	[FRAME_KERNEL] = "_[k]",
	[FRAME_JIT] = "_[j]",
	[FRAME_INTERPRETED] = "_[j]",
	[FRAME_INLINED] = "_[i]",
};

/*
 * The state of adding one profile to a view. Ids in the view are held plus one, and 0 until needed.
 */
struct intake {
	struct view *view;
	const struct profile *profile;
	struct root_keys roots;
	uint32_t *frames;
	uint32_t *last_named; /* By string, the last of the profile's frames that had it as its
	                         name. */
	uint32_t *root_frames; /* `roots.count` for each label set. */
	struct own_frames *own; /* NULL if waits keep all their frames. */
	VECTOR(uint32_t) path;
};

struct view view_start(const struct output_options *options, struct view_style style)
{
	return (struct view){.options = options, .style = style, .names.holds_text = true};
}

void view_deinit(struct view *view)
{
	intern_deinit(&view->names);
	intern_deinit(&view->frame_keys);
	intern_deinit(&view->paths);
	free(view->frames.items);
	free(view->amounts.items);
	free(view->charged.items);
}

static uint32_t add_frame(struct view *view, char *name, struct view_frame frame)
{
	for (char *at = name; view->style.folded_names && (at = strchr(at, ';'));)
		*at = ':';
	frame.name = intern_add(&view->names, name, strlen(name));

	uint32_t key[] = {frame.name, view->style.split_kinds ? frame.kind : 0};
	uint32_t id = intern_add(&view->frame_keys, key, sizeof(key));
	if (id == view->frames.count)
		VECTOR_PUSH(view->frames, frame);

	struct view_frame *known = &view->frames.items[id];
	if (!text_equal(known->module, frame.module))
		known->module = "";
	if (!text_equal(known->file, frame.file))
		known->file = "";
	/*
	 * Prefer the more telling kind: folded text calls everything native, and a function may be
	 * inlined only in some places.
	 */
	if (known->kind == FRAME_INLINED ||
	    (known->kind == FRAME_NATIVE && frame.kind != FRAME_INLINED))
		known->kind = frame.kind;
	return id;
}

static uint32_t add_plain_frame(struct view *view, char *name, uint32_t kind)
{
	return add_frame(view, name, (struct view_frame){.kind = kind, .module = "", .file = ""});
}

static uint32_t add_profile_frame(struct view *view, const struct profile *profile, uint32_t id)
{
	const struct frame *frame = profile_frame(profile, id);
	struct view_frame shown = {
		.kind = frame_is_unnamed(frame) && frame->kind != FRAME_KERNEL ? SHOWN_UNNAMED
	                                                                       : frame->kind,
		.module = profile_string(profile, profile_module(profile, frame->module)->path),
		.file = profile_string(profile, frame->file),
		.line = view->options->lines ? frame->line : 0,
	};
	const char *plain = profile_string(profile, frame->name);
	char name[SHOWN_NAME_SIZE];
	char *end = stpcpy(name, *plain ? plain : "[unknown]");

	if (shown.line && frame->kind == FRAME_INTERPRETED && end[-1] == ')')
		end += sprintf(end - 1, ":%u)", shown.line) - 1;
	else if (shown.line && frame->file)
		end += sprintf(end, " (%s:%u)", text_basename(shown.file), shown.line);
	if (view->options->annotate && annotations[frame->kind])
		stpcpy(end, annotations[frame->kind]);
	return add_frame(view, name, shown);
}

static void push_roots(struct intake *intake, uint32_t label_set)
{
	uint32_t *frames = intake->root_frames + label_set * intake->roots.count;

	for (size_t i = 0; i < intake->roots.count; i++) {
		if (root_is_in_stack(intake->profile, label_set, &intake->roots.keys[i]))
			continue;
		if (!frames[i]) {
			char name[ROOT_NAME_SIZE];
			root_name(intake->profile, label_set, &intake->roots.keys[i], name);
			frames[i] = add_plain_frame(intake->view, name, SHOWN_ROOT) + 1;
		}
		VECTOR_PUSH(intake->path, frames[i] - 1);
	}
}

/* A function's frames differ by address but mostly show alike, so try the last one of this name. */
static uint32_t find_profile_frame(struct intake *intake, uint32_t id)
{
	const struct frame *frame = profile_frame(intake->profile, id);
	uint32_t last = intake->last_named[frame->name];
	const struct frame *other = profile_frame(intake->profile, last);

	if (last && other->module == frame->module && other->file == frame->file &&
	    other->kind == frame->kind && other->gap == frame->gap &&
	    (other->line == frame->line || !intake->view->options->lines))
		return intake->frames[last] - 1;
	intake->last_named[frame->name] = id;
	return add_profile_frame(intake->view, intake->profile, id);
}

static void push_stack(struct intake *intake, struct stack stack)
{
	if (stack.depth == 0)
		return;
	RESERVE(intake->path.items, intake->path.capacity, intake->path.count + stack.depth);

	uint32_t *path = intake->path.items + intake->path.count;
	/* Without a branch, so that the cache misses overlap. */
	for (size_t i = 0; i < stack.depth; i++)
		path[i] = intake->frames[stack.frames[i]];
	for (size_t i = 0; i < stack.depth; i++) {
		uint32_t *known = &intake->frames[stack.frames[i]];
		if (!path[i])
			path[i] = *known = find_profile_frame(intake, stack.frames[i]) + 1;
		path[i]--;
	}
	intake->path.count += stack.depth;
}

static void add_path(struct view *view, const uint32_t *frames, size_t depth,
                     const struct amount *amount)
{
	uint32_t id = intern_add(&view->paths, frames, depth * sizeof(*frames));

	if (id == view->amounts.count)
		VECTOR_PUSH(view->amounts, (struct amount){0});
	amount_add(&view->amounts.items[id], amount);
}

static void replace_with_underscore(struct view *view, uint32_t *frame, size_t at)
{
	AUTO_FREE char *name = copy_text(view_name(view, *frame));

	name[at] = '_';
	*frame = add_frame(view, name, view->frames.items[*frame]);
}

/* Readers would take a leading '#' for a comment, and "worker 7" for a stack and a count. */
static void disarm_folded_ends(struct view *view, uint32_t *first, uint32_t *last)
{
	if (strchr("# ", *view_name(view, *first)))
		replace_with_underscore(view, first, 0);

	const char *leaf = view_name(view, *last);
	const char *space = strrchr(leaf, ' ');
	if (space && !space[1 + strspn(space + 1, "0123456789.")])
		replace_with_underscore(view, last, space - leaf);
}

static bool is_running(const struct profile *profile, const struct row *row)
{
	return profile->info.type == PROFILE_WALL &&
	       labels_state(profile, profile_labels(profile, row->labels)) <= STATE_KERNEL;
}

static void add_row(struct intake *intake, const struct row *row, const struct amount *amount)
{
	struct view *view = intake->view;
	struct stack stack = profile_stack(intake->profile, row->stack);

	intake->path.count = 0;
	if (row_has_roots(intake->profile, row))
		push_roots(intake, row->labels);
	struct plumbing cut = intake->own && !is_running(intake->profile, row)
	                              ? find_plumbing(intake->own, stack)
	                              : (struct plumbing){0};
	size_t kept = view->style.own_frames ? cut.start : cut.end;
	size_t after_charged = cut.end == stack.depth ? cut.end - cut.start : 0;
	push_stack(intake, (struct stack){stack.frames, kept});
	push_stack(intake, (struct stack){stack.frames + cut.end, stack.depth - cut.end});
	if (intake->path.count == 0)
		VECTOR_PUSH(intake->path,
		            add_plain_frame(view, (char[]){"[no stack]"}, FRAME_MARKER));

	bool notes = intake->own && view->style.notes_own_frames;
	uint32_t charged = notes ? intake->path.items[intake->path.count - 1 - after_charged] : 0;
	if (view->style.reversed)
		reverse_ids(intake->path.items, intake->path.count);
	if (view->style.folded_names)
		disarm_folded_ends(view, intake->path.items,
		                   &intake->path.items[intake->path.count - 1]);
	add_path(view, intake->path.items, intake->path.count, amount);
	amount_add(&view->total, amount);
	if (notes && view->charged.count < view->paths.count)
		VECTOR_PUSH(view->charged, charged);
}

/* A heap profile's counts are estimates: one sample in each period of bytes stands for many. */
static double samples_taken(const struct profile_info *info, const struct row *row)
{
	double samples = row->count;

	if (info->unit == WEIGHT_BYTES && info->period > 0)
		samples = MIN(samples, MAX(row->weight / info->period, 1));
	/* A mean count comes from several readings a second: assume four. */
	if (profile_types[info->type].averages && row->weight > 0)
		samples = MAX(row->weight / ((double)SECOND / 4), 1);
	return samples > 0 ? samples : 1;
}

/* Reserves memory at once for one path per stack. */
static void make_room(struct view *view, const struct profile *profile, size_t roots)
{
	size_t paths = MIN(profile->stacks.count, profile->rows.count);
	struct buffer *arena = &view->paths.arena;

	if (view->paths.count || paths < profile->stacks.count / 2)
		return;
	intern_reserve(&view->paths, paths);
	RESERVE_AT_ONCE(view->amounts.items, view->amounts.count, view->amounts.capacity, paths);
	RESERVE_AT_ONCE(arena->data, arena->size, arena->capacity,
	                profile->stacks.arena.size + paths * roots * sizeof(uint32_t) + 1);
}

static void add_side(struct view *view, const struct profile *profile,
                     const struct measure *measure, double scale, bool is_before)
{
	const struct root_keys *by = &view->options->by;
	struct root_keys roots = view->style.comm_root ? root_keys_or_comm(by, profile) : *by;
	AUTO_FREE uint32_t *frames = allocate(profile->frames.count, sizeof(*frames));
	AUTO_FREE uint32_t *root_frames =
		allocate(profile->label_sets.count * roots.count, sizeof(*root_frames));
	bool cuts = (view->style.own_frames || view->style.notes_own_frames) &&
	            !view->options->all_frames && profile_type_has_waits(profile->info.type);
	AUTO_OWN_FRAMES struct own_frames own =
		cuts ? own_frames_of(profile) : (struct own_frames){0};
	AUTO_FREE uint32_t *last_named = allocate(profile->strings.count, sizeof(*last_named));
	struct intake intake = {view,        profile,           roots, frames, last_named,
	                        root_frames, cuts ? &own : NULL};

	make_room(view, profile, roots.count);
	for (size_t i = 0; i < profile->rows.count; i++) {
		const struct row *row = &profile->rows.items[i];
		double value = measure_row(measure, row) * scale;
		if (value <= 0)
			continue;
		/* The variance of a Poisson count of samples that have equal weights. */
		double variance = value * value / samples_taken(&profile->info, row);
		add_row(&intake, row,
		        is_before ? &(struct amount){.before = value, .before_variance = variance}
		                  : &(struct amount){value, variance});
	}
	free(intake.path.items);
}

void view_add(struct view *view, const struct profile *profile, const struct measure *measure)
{
	add_side(view, profile, measure, 1, false);
}

void view_add_before(struct view *view, const struct profile *profile,
                     const struct measure *measure, double scale)
{
	add_side(view, profile, measure, scale, true);
}

static int heaviest_first(const void *left, const void *right, void *context)
{
	const struct amount *amounts = context;
	const struct amount *first = &amounts[*(const uint32_t *)left];
	const struct amount *second = &amounts[*(const uint32_t *)right];

	return COMPARE(second->value + second->before, first->value + first->before);
}

void view_limit_paths(struct view *view)
{
	int64_t limit = view->options->limit;

	if (!view->style.limited || limit <= 0 || limit >= view->paths.count)
		return;

	struct view old = *view;
	AUTO_FREE uint32_t *order = sorted_ids(old.paths.count, heaviest_first, old.amounts.items);
	uint32_t other = add_plain_frame(view, (char[]){"[other]"}, FRAME_MARKER);
	view->charged.count = 0;
	memset(&view->paths, 0, sizeof(view->paths));
	memset(&view->amounts, 0, sizeof(view->amounts));
	for (uint32_t i = 0; i < old.paths.count; i++) {
		struct stack path =
			i < limit ? view_path(&old, order[i]) : (struct stack){&other, 1};
		add_path(view, path.frames, path.depth, &old.amounts.items[order[i]]);
	}
	intern_deinit(&old.paths);
	free(old.amounts.items);
}
