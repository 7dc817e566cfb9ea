/* How to step from one frame to its caller: a plain value, small enough to cache by the thousand.
 */
#pragma once

#include <stdint.h>

enum unwind_rule_kind {
	UNWIND_NO_RULES, /* A file's code that no unwind data covers. */
	UNWIND_UNREADABLE, /* A file that could not be opened or parsed. */
	UNWIND_JIT, /* Generated code, which keeps a frame pointer if anything. */
	UNWIND_UNMAPPED, /* Not code at all. */
	UNWIND_ROOT, /* The thread began here. */
	UNWIND_STEP,
};

struct unwind_rule {
	uint8_t kind;
};
