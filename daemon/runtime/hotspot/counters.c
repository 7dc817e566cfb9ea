#include "runtime/hotspot/counters.h"

#include "base/text.h"

#define FIRST_COUNTER_FIELD 24

static struct cursor from_offset(struct cursor in, size_t offset)
{
	cursor_bytes(&in, offset);
	return in;
}

struct cursor counter_find(struct cursor counters, const char *wanted)
{
	struct cursor head = from_offset(counters, FIRST_COUNTER_FIELD);
	struct cursor rest = from_offset(counters, cursor_u32(&head));

	for (uint32_t count = cursor_u32(&head); count > 0 && rest.left; count--) {
		struct cursor fields = rest;
		struct cursor entry = cursor_slice(&rest, cursor_u32(&fields));
		struct cursor name = from_offset(entry, cursor_u32(&fields));
		cursor_u64(&fields); /* Its length, type and unit. */
		if (entry.left == 0)
			break;
		if (text_equal(cursor_text(&name), wanted))
			return from_offset(entry, cursor_u32(&fields));
	}
	return cursor_over(NULL, 0);
}
