#include "collector/go_frames.h"

#include "base/text.h"
#include "binary/go/go_place.h"

struct cached_address *go_frames_add(struct stack_table *stacks, struct address_key key,
                                     struct unwind_rule rule, const struct frame *outer,
                                     struct cursor places)
{
	struct cached_address *cached = NULL;

	while (places.left) {
		struct go_named_place place = go_place_decode(&places);
		struct frame frame = *outer;
		frame.name = profile_add_string(stacks->profile, place.name);
		frame.file = profile_add_string(stacks->profile, place.file);
		frame.line = place.line;
		frame.start_line = place.start_line ?: UNKNOWN_START_LINE;
		if (places.left)
			frame.kind = FRAME_INLINED;
		if (cached)
			stack_table_add_caller(stacks, cached, &frame);
		else
			cached = stack_table_add(stacks, key, rule, &frame);
	}
	return cached;
}

size_t go_frames_before_allocator(const struct profile *profile, struct stack stack)
{
	for (size_t depth = stack.depth; depth > 0; depth--) {
		const struct frame *frame = profile_frame(profile, stack.frames[depth - 1]);
		if (!frame_is_go(frame))
			break;
		if (!STARTS_WITH_ANY(profile_string(profile, frame->name), "runtime.",
		                     "internal/runtime/"))
			return depth;
	}
	return stack.depth;
}
