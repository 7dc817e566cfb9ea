#include "profile/filter.h"

#include "base/text.h"
#include "profile/merge.h"

enum {
	TESTED = 1 << 0,
	FOCUSED = 1 << 1,
	IGNORED = 1 << 2,
	HIDDEN = 1 << 3,
	SHOWN_FROM = 1 << 4,
	LEFT_OUT = 1 << 5, /* Gone before the patterns look. */
};

#define STACK_DROPPED UINT32_MAX

struct sieve {
	const struct filter *filter;
	struct copier *copier;
	uint8_t *by_string; /* Patterns are slow, and many frames share each string. */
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

static uint8_t test_string(struct sieve *sieve, uint32_t id)
{
	const struct filter *filter = sieve->filter;
	const char *text = profile_string(sieve->copier->from, id);

	if (id && !sieve->by_string[id])
		sieve->by_string[id] = TESTED | pattern_matches(&filter->focus, text) * FOCUSED |
		                       pattern_matches(&filter->ignore, text) * IGNORED |
		                       pattern_matches(&filter->hide, text) * HIDDEN |
		                       pattern_matches(&filter->show_from, text) * SHOWN_FROM;
	return sieve->by_string[id];
}

static bool is_left_out(const struct filter *filter, const struct frame *frame, const char *name)
{
	/* BCC's border between the two sides would be left as the leaf of every stack. */
	if (frame->kind == FRAME_MARKER && text_equal(name, "-"))
		return filter->user_only || filter->kernel_only;
	if (gap_class(frame->gap) == GAP_CLASS_LOST)
		return false;
	if (frame->kind == FRAME_KERNEL)
		return filter->user_only;
	return filter->kernel_only || (filter->without_inlined && frame->kind == FRAME_INLINED);
}

static uint8_t test_frame(struct sieve *sieve, uint32_t id)
{
	if (sieve->by_frame[id])
		return sieve->by_frame[id];

	const struct frame *frame = profile_frame(sieve->copier->from, id);
	uint32_t path = profile_module(sieve->copier->from, frame->module)->path;
	if (is_left_out(sieve->filter, frame, profile_string(sieve->copier->from, frame->name)))
		sieve->by_frame[id] = LEFT_OUT;
	else
		sieve->by_frame[id] = TESTED | test_string(sieve, frame->name) |
		                      test_string(sieve, frame->file) | test_string(sieve, path);
	return sieve->by_frame[id];
}

/* Nobody asked for inlined frames to go, so that alone must not change a total. */
static bool may_drop_samples(struct filter filter)
{
	filter.without_inlined = false;
	return filter_is_set(&filter);
}

static uint32_t filter_stack(struct sieve *sieve, struct stack stack)
{
	struct copier *copier = sieve->copier;
	uint8_t found = 0;

	for (size_t i = 0; i < stack.depth; i++)
		found |= test_frame(sieve, stack.frames[i]);
	if ((found & IGNORED) || (sieve->filter->focus.text && !(found & FOCUSED)))
		return STACK_DROPPED;

	bool showing = !sieve->filter->show_from.text;
	copier->scratch.count = 0;
	for (size_t i = 0; i < stack.depth; i++) {
		uint8_t verdict = sieve->by_frame[stack.frames[i]];
		if (verdict & (HIDDEN | LEFT_OUT))
			continue;
		showing |= (verdict & SHOWN_FROM) != 0;
		if (showing)
			VECTOR_PUSH(copier->scratch, copier_frame(copier, stack.frames[i]));
	}
	if (copier->scratch.count == 0 && may_drop_samples(*sieve->filter))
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
	struct sieve sieve = {filter, &copier, by_string, by_frame};

	pattern_reset(&filter->focus);
	pattern_reset(&filter->ignore);
	pattern_reset(&filter->hide);
	pattern_reset(&filter->show_from);
	for (size_t i = 0; i < profile->rows.count; i++) {
		struct row row = profile->rows.items[i];
		if (!stacks[row.stack])
			stacks[row.stack] = filter_stack(&sieve, profile_stack(profile, row.stack));
		row.stack = stacks[row.stack];
		if (row.stack == STACK_DROPPED)
			continue;
		row.labels = copier_labels(&copier, row.labels);
		profile_add_row(result, row);
	}
	return result;
}
