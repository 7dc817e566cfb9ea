#include "profile/quality.h"

static enum flaw root_flaw(const struct profile *profile, struct stack stack)
{
	return stack.depth ? profile_frame(profile, stack.frames[0])->flaw : FLAW_NONE;
}

bool stack_is_lost(const struct profile *profile, uint32_t stack)
{
	return flaw_class(root_flaw(profile, profile_stack(profile, stack))) == FLAW_CLASS_LOST;
}

static void add_stack(struct quality *quality, const struct profile *profile, struct stack stack,
                      double count)
{
	bool has_user_frames = false;
	bool is_cut = false;

	for (size_t i = 0; i < stack.depth; i++) {
		const struct frame *frame = profile_frame(profile, stack.frames[i]);
		bool cuts = flaw_class(frame->flaw) == FLAW_CLASS_CUT;
		if (frame->flaw && !(cuts && is_cut))
			quality->by_flaw[frame->flaw] += count;
		is_cut |= cuts;
		if (frame_is_unnamed(frame))
			quality->frames_unnamed += count;
		else if (frame->kind != FRAME_MARKER && frame->kind != FRAME_INLINED)
			quality->frames_named += count;
		has_user_frames |= frame->kind != FRAME_KERNEL && frame->kind != FRAME_MARKER;
	}
	if (flaw_class(root_flaw(profile, stack)) == FLAW_CLASS_LOST) {
		quality->lost += count;
		return;
	}
	quality->samples += count;
	if (is_cut)
		quality->truncated += count;
	else if (has_user_frames)
		quality->complete += count;
}

void quality_add(struct quality *quality, const struct profile *profile)
{
	AUTO_FREE double *counts = allocate(profile->stacks.count, sizeof(*counts));

	for (size_t i = 0; i < profile->rows.count; i++)
		counts[profile->rows.items[i].stack] += profile->rows.items[i].count;
	for (uint32_t id = 0; id < profile->stacks.count; id++)
		if (counts[id] != 0)
			add_stack(quality, profile, profile_stack(profile, id), counts[id]);
}
