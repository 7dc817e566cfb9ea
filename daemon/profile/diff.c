#include "profile/diff.h"

#include <math.h>

#include "base/clock.h"
#include "base/text.h"

#define FALSE_ALARM_RATE 0.01
#define SHARED_OFFSETS_OF_ONE_BUILD 0.75

const char *const normalization_names[] = {"auto", "duration", "total", "none", "run", NULL};

bool is_untyped(const struct profile_info *info)
{
	return info->type == PROFILE_OTHER && info->unit == WEIGHT_EVENTS && !info->measure[0];
}

void profile_adopt_type(struct profile *profile, const struct profile *model)
{
	const struct profile_info *info = &model->info;
	double scale = info->unit == WEIGHT_NANOSECONDS ? MICROSECOND : 1;

	if (!is_untyped(&profile->info) || is_untyped(info))
		return;
	if (info->type == PROFILE_CPU && info->period)
		scale = info->period;
	for (size_t i = 0; i < profile->rows.count; i++)
		profile->rows.items[i].weight *= scale;
	for (size_t i = 0; i < profile->losses.count; i++)
		profile->losses.items[i].weight *= scale;
	profile->info.type = info->type;
	profile->info.unit = info->unit;
	profile->info.period = info->period;
	memcpy(profile->info.measure, info->measure, sizeof(info->measure));
}

static void lift_first_frame(struct profile *profile, struct row *row)
{
	struct stack stack = profile_stack(profile, row->stack);
	AUTO_FREE uint32_t *frames = allocate(stack.depth, sizeof(*frames));
	struct labels labels = {0};

	memcpy(frames, stack.frames, stack.depth * sizeof(*frames));
	labels.value[LABEL_COMM] = profile_frame(profile, frames[0])->name;
	row->labels = profile_add_labels(profile, &labels);
	row->stack = profile_add_stack(profile, frames + 1, stack.depth - 1);
}

void profile_adopt_comms(struct profile *profile, const struct profile *model)
{
	if (!profile->info.foreign || model->label_sets.count == 1)
		return;

	AUTO_FREE bool *is_comm = allocate(model->strings.count, sizeof(*is_comm));
	for (uint32_t id = 1; id < model->label_sets.count; id++)
		is_comm[profile_labels(model, id)->value[LABEL_COMM]] = true;
	for (size_t i = 0; i < profile->rows.count; i++) {
		struct row *row = &profile->rows.items[i];
		if (row->labels || !row->stack)
			continue;
		const struct frame *first =
			profile_frame(profile, profile_stack(profile, row->stack).frames[0]);
		const char *name = profile_string(profile, first->name);
		uint32_t known = intern_find(&model->strings, name, strlen(name));
		if (*name && !first->module && known != INTERN_ABSENT && is_comm[known])
			lift_first_frame(profile, row);
	}
}

enum side {
	BEFORE,
	AFTER
};

/* One library's unnamed frames. */
struct library {
	uint32_t build;
	bool builds_differ, lacks_build_id;
	/* The number of distinct offsets on each side, and of those that both sides have. */
	size_t offsets[2], shared_offsets;
};

struct libraries {
	struct intern names, builds, offsets[2];
	VECTOR(struct library) items;
};

/* The library's name, less its version: "libz.so". NULL if the frame is named or has no module. */
static char *unnamed_library(const struct profile *profile, const struct frame *frame)
{
	uint32_t path = profile_module(profile, frame->module)->path;

	if (!path || !frame_is_unnamed(frame))
		return NULL;

	char *name = copy_text(text_basename(profile_string(profile, path)));
	char *version = strstr(name, ".so.");
	if (version)
		version[strlen(".so")] = '\0';
	return name;
}

static void note_frame(struct libraries *libraries, const struct profile *profile,
                       const struct frame *frame, enum side side)
{
	AUTO_FREE char *name = unnamed_library(profile, frame);

	if (!name)
		return;

	const char *build_id =
		profile_string(profile, profile_module(profile, frame->module)->build_id);
	const char *offset = profile_string(profile, frame->name);
	uint32_t build = intern_add(&libraries->builds, build_id, strlen(build_id));
	uint32_t index = intern_add(&libraries->names, name, strlen(name));
	uint32_t known = libraries->offsets[side].count;

	if (index == libraries->items.count)
		VECTOR_PUSH(libraries->items, (struct library){build});

	struct library *library = &libraries->items.items[index];
	library->builds_differ |= build != library->build;
	library->lacks_build_id |= !*build_id;
	if (intern_add(&libraries->offsets[side], offset, strlen(offset)) < known)
		return;
	library->offsets[side]++;
	library->shared_offsets +=
		intern_find(&libraries->offsets[!side], offset, strlen(offset)) != INTERN_ABSENT;
}

/* Text formats have no build ids. There, offsets that mostly agree show that nothing moved. */
static bool has_moved(const struct library *library)
{
	size_t fewer = MIN(library->offsets[BEFORE], library->offsets[AFTER]);

	if (library->lacks_build_id)
		return library->shared_offsets < SHARED_OFFSETS_OF_ONE_BUILD * fewer;
	return library->builds_differ;
}

/* Joins a library's adjacent merged frames, or a change of inlining would show as a new path. */
static void join_repeats(struct profile *profile, const bool *merged)
{
	AUTO_FREE uint32_t *joined = allocate(profile->stacks.count, sizeof(*joined));
	AUTO_FREE uint32_t *frames = NULL;
	size_t capacity = 0;

	for (size_t i = 0; i < profile->rows.count; i++) {
		struct row *row = &profile->rows.items[i];
		if (!joined[row->stack]) {
			struct stack stack = profile_stack(profile, row->stack);
			size_t depth = 0;
			RESERVE(frames, capacity, stack.depth);
			for (size_t at = 0; at < stack.depth; at++) {
				uint32_t id = stack.frames[at];
				if (!merged[id] || depth == 0 ||
				    profile_frame(profile, frames[depth - 1])->name !=
				            profile_frame(profile, id)->name)
					frames[depth++] = id;
			}
			joined[row->stack] = profile_add_stack(profile, frames, depth);
		}
		row->stack = joined[row->stack];
	}
}

static void merge_moved_frames(const struct libraries *libraries, struct profile *profile)
{
	AUTO_FREE bool *merged = allocate(profile->frames.count, sizeof(*merged));
	bool any = false;

	for (uint32_t id = 1; id < profile->frames.count; id++) {
		struct frame frame = *profile_frame(profile, id);
		AUTO_FREE char *name = unnamed_library(profile, &frame);
		if (!name)
			continue;
		uint32_t index = intern_find(&libraries->names, name, strlen(name));
		if (!has_moved(&libraries->items.items[index]))
			continue;
		AUTO_FREE char *shown = format_text(*name == '[' ? "%s" : "[%s]", name);
		frame.name = profile_add_string(profile, shown);
		profile_set_frame(profile, id, &frame);
		merged[id] = any = true;
	}
	if (any)
		join_repeats(profile, merged);
}

void diff_merge_moved_frames(struct profile *before, struct profile *after)
{
	struct libraries libraries = {0};

	for (uint32_t id = 1; id < before->frames.count; id++)
		note_frame(&libraries, before, profile_frame(before, id), BEFORE);
	for (uint32_t id = 1; id < after->frames.count; id++)
		note_frame(&libraries, after, profile_frame(after, id), AFTER);
	merge_moved_frames(&libraries, before);
	merge_moved_frames(&libraries, after);
	intern_deinit(&libraries.names);
	intern_deinit(&libraries.builds);
	intern_deinit(&libraries.offsets[BEFORE]);
	intern_deinit(&libraries.offsets[AFTER]);
	free(libraries.items.items);
}

/* The weight of one sample. If `value` has no samples, it is taken from the whole profile. */
static double sample_worth(double value, double variance, double whole, double whole_variance)
{
	if (value > 0)
		return variance / value;
	return whole > 0 ? whole_variance / whole : 0;
}

static double deviance_term(double observed, double expected)
{
	return observed > 0 ? 2 * observed * log(observed / expected) : 0;
}

/*
 * If nothing changed, each sample fell on one side or the other with odds that depend only on what
 * a sample is worth there. This is the likelihood-ratio test of those odds, which unlike a
 * difference in standard errors holds when one side is short or empty. A deviance of d or more
 * arises by chance with a probability under exp(-d / 2).
 */
bool diff_is_significant(const struct amount *amount, const struct amount *whole, size_t candidates)
{
	double after_worth =
		sample_worth(amount->value, amount->variance, whole->value, whole->variance);
	double before_worth = sample_worth(amount->before, amount->before_variance, whole->before,
	                                   whole->before_variance);

	if (after_worth <= 0)
		after_worth = before_worth;
	if (before_worth <= 0)
		before_worth = after_worth;
	if (after_worth <= 0)
		return false;

	double after = amount->value / after_worth;
	double before = amount->before / before_worth;
	double after_share = before_worth / (before_worth + after_worth);
	double deviance = deviance_term(after, (after + before) * after_share) +
	                  deviance_term(before, (after + before) * (1 - after_share));
	return deviance > 2 * log(MAX(candidates, 1) / FALSE_ALARM_RATE);
}

double diff_smallest_growth(double before, const struct amount *whole, size_t candidates)
{
	double after_worth = sample_worth(0, 0, whole->value, whole->variance);
	double before_worth = sample_worth(0, 0, whole->before, whole->before_variance);
	double worth = fmax(after_worth, before_worth);
	double low = 0;
	double high = before + 1000 * worth;

	for (int step = 0; step < 60 && worth > 0; step++) {
		double growth = (low + high) / 2;
		struct amount amount = {before + growth, (before + growth) * (after_worth ?: worth),
		                        before, before * (before_worth ?: worth)};
		*(diff_is_significant(&amount, whole, candidates) ? &high : &low) = growth;
	}
	return worth > 0 ? high : 0;
}
