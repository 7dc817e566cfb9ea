#include "profile/quality.h"

#define MOST_PREFETCHED_ROWS 1024

static enum gap_reason root_gap(const struct profile *profile, struct stack stack)
{
	return stack.depth ? profile_frame(profile, stack.frames[0])->gap : GAP_NONE;
}

bool stack_is_lost(const struct profile *profile, uint32_t stack)
{
	return gap_class(root_gap(profile, profile_stack(profile, stack))) == GAP_CLASS_LOST;
}

const struct frame *stack_missing_frames(const struct profile *profile, struct stack stack)
{
	bool is_innermost = true;

	for (size_t i = stack.depth; i-- > 0;) {
		const struct frame *frame = profile_frame(profile, stack.frames[i]);
		bool is_of_runtime = frame->kind == FRAME_JIT || frame->kind == FRAME_INTERPRETED;
		/*
		 * An outer interpreted frame is no gap: methods that run once, such as main, are
		 * never compiled, and take no time.
		 */
		if (frame->gap == GAP_JIT_INTERPRETER && !is_innermost)
			continue;
		if (gap_class(frame->gap) == GAP_CLASS_MISSING ||
		    frame->gap == GAP_JIT_NO_FRAME_POINTER ||
		    (is_of_runtime && frame_is_unnamed(frame)))
			return frame;
		is_innermost &= !is_of_runtime;
	}
	return NULL;
}

/* Flags, one byte for each frame, so that they stay in the CPU cache over millions of visits. */
enum {
	IS_NAMED = 1,
	IS_USER_CODE = 2,
	HAS_GAP = 4,
	IS_KNOWN = 8
};

static uint8_t traits_of(const struct frame *frame)
{
	bool is_code = frame->kind != FRAME_MARKER;

	return (is_code && frame->kind != FRAME_INLINED && !frame_is_unnamed(frame)) * IS_NAMED |
	       (is_code && frame->kind != FRAME_KERNEL) * IS_USER_CODE |
	       (frame->gap != 0) * HAS_GAP | IS_KNOWN;
}

/* Returns whether the stack is cut. */
static bool add_gaps(struct quality *quality, const struct profile *profile, struct stack stack,
                     double count)
{
	bool is_cut = false;

	for (size_t i = 0; i < stack.depth; i++) {
		const struct frame *frame = profile_frame(profile, stack.frames[i]);
		bool cuts = gap_class(frame->gap) == GAP_CLASS_CUT;
		if (frame->gap && !(cuts && is_cut))
			quality->by_gap[frame->gap] += count;
		is_cut |= cuts;
		if (frame_is_unnamed(frame))
			quality->frames_unnamed += count;
	}

	const struct frame *missing = stack_missing_frames(profile, stack);
	if (missing) {
		quality->missing += count;
		quality->missing_by_gap[missing->gap] += count;
	}
	return is_cut;
}

static void add_stack(struct quality *quality, const struct profile *profile, uint8_t *traits,
                      struct stack stack, double count)
{
	const struct frame *frames = profile_frame(profile, 0);
	unsigned seen = 0;
	size_t named = 0;

	for (size_t i = 0; i < stack.depth; i++) {
		uint32_t id = stack.frames[i];
		if (!traits[id])
			traits[id] = traits_of(&frames[id]);
		seen |= traits[id];
		named += traits[id] & IS_NAMED;
	}
	quality->frames_named += named * count;

	bool is_cut = (seen & HAS_GAP) && add_gaps(quality, profile, stack, count);
	if (gap_class(root_gap(profile, stack)) == GAP_CLASS_LOST) {
		quality->lost += count;
		return;
	}
	quality->samples += count;
	if (is_cut)
		quality->truncated += count;
	else if (seen & IS_USER_CODE)
		quality->complete += count;
}

/* Seconds pass between batches, so the caches are cold. This lets the misses overlap. */
static void prefetch_frames(const struct profile *profile)
{
	const struct frame *frames = profile_frame(profile, 0);

	for (size_t row = 0; row < MIN(profile->rows.count, MOST_PREFETCHED_ROWS); row++) {
		struct stack stack = profile_stack(profile, profile->rows.items[row].stack);
		for (size_t i = 0; i < stack.depth; i++)
			__builtin_prefetch(&frames[stack.frames[i]].kind, 0, 2);
	}
}

void quality_add(struct quality *quality, const struct profile *profile)
{
	AUTO_FREE uint8_t *traits = allocate(profile->frames.count, 1);

	for (size_t i = 0; i < profile->losses.count; i++) {
		const struct loss *loss = &profile->losses.items[i];
		quality->lost += loss->count;
		quality->lost_host_wide += loss->count;
		quality->by_gap[loss->reason] += loss->count;
	}
	/* A batch from the collector uses few of its dictionary's stacks, so go by the rows. */
	if (profile->rows.count < profile->stacks.count) {
		prefetch_frames(profile);
		for (size_t i = 0; i < profile->rows.count; i++) {
			const struct row *row = &profile->rows.items[i];
			add_stack(quality, profile, traits, profile_stack(profile, row->stack),
			          row->count);
		}
		return;
	}

	AUTO_FREE double *counts = allocate(profile->stacks.count, sizeof(*counts));
	for (size_t i = 0; i < profile->rows.count; i++)
		counts[profile->rows.items[i].stack] += profile->rows.items[i].count;
	for (uint32_t id = 0; id < profile->stacks.count; id++)
		if (counts[id] != 0)
			add_stack(quality, profile, traits, profile_stack(profile, id), counts[id]);
}
