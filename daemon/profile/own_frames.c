#include "profile/own_frames.h"

#include "base/text.h"
#include "profile/known_frames.h"

/* In rising order of rank: a wait is charged to the innermost frame of the highest class. */
enum frame_class {
	UNTESTED,
	SCHEDULER,
	KERNEL,
	LIBRARY,
	OWN_NATIVE,
	/* These two rank highest: native code in their stack is the runtime or an extension. */
	MANAGED_LIBRARY,
	OWN_MANAGED,
};

struct own_frames own_frames_of(const struct profile *profile)
{
	return (struct own_frames){profile, allocate(profile->frames.count, 1)};
}

static int meaning_at(enum frame_place place, const struct profile *profile, uint32_t text)
{
	return known_frame_meaning(known_frame_find(place, profile_string(profile, text)));
}

static enum frame_class classify(const struct profile *profile, const struct frame *frame)
{
	bool is_managed = frame->kind == FRAME_JIT || frame->kind == FRAME_INTERPRETED;

	if (frame->kind == FRAME_MARKER || meaning_at(PLACE_SCHEDULER, profile, frame->name))
		return SCHEDULER;
	if (frame->kind == FRAME_KERNEL)
		return KERNEL;
	if (meaning_at(PLACE_NAME, profile, frame->name) == MEANS_LIBRARY ||
	    meaning_at(PLACE_FILE, profile,
	               is_managed ? frame->file : profile_module(profile, frame->module)->path) ==
	            MEANS_LIBRARY)
		return is_managed ? MANAGED_LIBRARY : LIBRARY;
	return is_managed ? OWN_MANAGED : OWN_NATIVE;
}

static enum frame_class class_of(struct own_frames *own, uint32_t frame)
{
	if (!own->classes[frame])
		own->classes[frame] = classify(own->profile, profile_frame(own->profile, frame));
	return own->classes[frame];
}

int frame_rank(struct own_frames *own, uint32_t frame)
{
	return class_of(own, frame);
}

bool frame_is_own(struct own_frames *own, uint32_t frame)
{
	enum frame_class class = class_of(own, frame);

	return class == OWN_NATIVE || class == OWN_MANAGED;
}

struct plumbing find_plumbing(struct own_frames *own, struct stack stack)
{
	struct plumbing found = {0, stack.depth};
	enum frame_class best = UNTESTED;

	while (found.end &&
	       profile_frame(own->profile, stack.frames[found.end - 1])->kind == FRAME_MARKER)
		found.end--;
	for (size_t i = 0; i < found.end; i++) {
		const struct frame *frame = profile_frame(own->profile, stack.frames[i]);
		/* The waker's stack follows, leaf first, so cut nothing. */
		if (frame->kind == FRAME_MARKER &&
		    text_equal(profile_string(own->profile, frame->name), "--"))
			return (struct plumbing){stack.depth, stack.depth};
		if (class_of(own, stack.frames[i]) >= best) {
			best = class_of(own, stack.frames[i]);
			found.start = i + 1;
		}
	}
	return found;
}
