#include "collector/places.h"

#include "binary/place.h"

struct cached_address *places_add(struct stack_table *stacks, struct address_key key,
                                  struct unwind_rule rule, const struct frame *outer,
                                  struct cursor places)
{
	struct cached_address *cached = NULL;

	while (places.left) {
		struct named_place place = place_decode(&places);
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
