#include "profile/filter.h"

#include "base/text.h"
#include "profile/merge.h"

enum {
	TESTED = 1 << 0,
	FOCUSED = 1 << 1,
	IGNORED = 1 << 2,
	HIDDEN = 1 << 3,
	SHOWN_FROM = 1 << 4,
	LEFT_OUT = 1 << 5, /* Removed before any pattern is tested. */
};

#define STACK_DROPPED UINT32_MAX

struct matcher {
	const struct filter *filter;
	struct copier *copier;
	/* Cached results: patterns are slow, and many frames share each string. */
	uint8_t *by_string;
	uint8_t *by_frame;
};

bool filter_is_set(const struct filter *filter)
{
	return filter->focus.text || filter->ignore.text || filter->hide.text ||
	       filter->show_from.text || filter->user_only || filter->kernel_only ||
	       filter->without_inlined;
}

int filter_check(const struct filter *filter, struct error *error)
{
	TRY(pattern_check(&filter->focus, error));
	TRY(pattern_check(&filter->ignore, error));
	TRY(pattern_check(&filter->hide, error));
	return pattern_check(&filter->show_from, error);
}

static uint8_t test_string(struct matcher *matcher, uint32_t id)
{
	const struct filter *filter = matcher->filter;
	const char *text = profile_string(matcher->copier->from, id);

	if (id && !matcher->by_string[id])
		matcher->by_string[id] = TESTED | pattern_matches(&filter->focus, text) * FOCUSED |
		                         pattern_matches(&filter->ignore, text) * IGNORED |
		                         pattern_matches(&filter->hide, text) * HIDDEN |
		                         pattern_matches(&filter->show_from, text) * SHOWN_FROM;
	return matcher->by_string[id];
}

static bool is_left_out(const struct filter *filter, const struct frame *frame, const char *name)
{
	/* Drop BCC's "-" between user and kernel frames, or it would be every stack's leaf. */
	if (frame->kind == FRAME_MARKER && text_equal(name, "-"))
		return filter->user_only || filter->kernel_only;
	if (gap_class(frame->gap) == GAP_CLASS_LOST)
		return false;
	if (frame->kind == FRAME_KERNEL)
		return filter->user_only;
	return filter->kernel_only ||
	       (filter->without_inlined && frame_is_inlined_on_request(frame));
}

static uint8_t test_frame(struct matcher *matcher, uint32_t id)
{
	if (matcher->by_frame[id])
		return matcher->by_frame[id];

	const struct frame *frame = profile_frame(matcher->copier->from, id);
	uint32_t path = profile_module(matcher->copier->from, frame->module)->path;
	if (is_left_out(matcher->filter, frame, profile_string(matcher->copier->from, frame->name)))
		matcher->by_frame[id] = LEFT_OUT;
	else
		matcher->by_frame[id] = TESTED | test_string(matcher, frame->name) |
		                        test_string(matcher, frame->file) |
		                        test_string(matcher, path);
	return matcher->by_frame[id];
}

/* `without_inlined` is set by Ember and not by the user, so it alone must not drop samples. */
static bool may_drop_samples(struct filter filter)
{
	filter.without_inlined = false;
	return filter_is_set(&filter);
}

static uint32_t filter_stack(struct matcher *matcher, struct stack stack)
{
	struct copier *copier = matcher->copier;
	uint8_t found = 0;

	for (size_t i = 0; i < stack.depth; i++)
		found |= test_frame(matcher, stack.frames[i]);
	if ((found & IGNORED) || (matcher->filter->focus.text && !(found & FOCUSED)))
		return STACK_DROPPED;

	bool showing = !matcher->filter->show_from.text;
	copier->scratch.count = 0;
	for (size_t i = 0; i < stack.depth; i++) {
		uint8_t result = matcher->by_frame[stack.frames[i]];
		if (result & (HIDDEN | LEFT_OUT))
			continue;
		showing |= (result & SHOWN_FROM) != 0;
		if (showing)
			VECTOR_PUSH(copier->scratch, copier_frame(copier, stack.frames[i]));
	}
	if (copier->scratch.count == 0 && may_drop_samples(*matcher->filter))
		return STACK_DROPPED;
	return profile_add_stack(copier->to, copier->scratch.items, copier->scratch.count);
}

struct profile *profile_filter(const struct profile *profile, const struct filter *filter)
{
	struct profile *result = profile_create_like(profile);
	AUTO_COPIER struct copier copier = copier_between(result, profile);
	AUTO_FREE uint8_t *by_string = allocate(profile->strings.count, 1);
	AUTO_FREE uint8_t *by_frame = allocate(profile->frames.count, 1);
	AUTO_FREE uint32_t *stacks = allocate(profile->stacks.count, sizeof(*stacks));
	struct matcher matcher = {filter, &copier, by_string, by_frame};

	pattern_reset(&filter->focus);
	pattern_reset(&filter->ignore);
	pattern_reset(&filter->hide);
	pattern_reset(&filter->show_from);
	for (size_t i = 0; i < profile->rows.count; i++) {
		struct row row = profile->rows.items[i];
		if (!stacks[row.stack])
			stacks[row.stack] =
				filter_stack(&matcher, profile_stack(profile, row.stack));
		if (stacks[row.stack] != STACK_DROPPED)
			profile_add_row(result,
			                copier_translate_row(&copier, row, stacks[row.stack]));
	}
	return result;
}
