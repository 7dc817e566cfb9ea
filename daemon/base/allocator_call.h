/* How a function of the malloc family takes its arguments. This also compiles for BPF. */
#pragma once

enum allocator_call {
	CALL_MALLOC, /* (size, ...) */
	CALL_NEW, /* The same, but it may throw. */
	CALL_CALLOC, /* (count, size) */
	CALL_REALLOC, /* (block, size, ...) */
	CALL_MEMALIGN, /* (alignment, size) */
	CALL_POSIX_MEMALIGN, /* (&block, alignment, size), and 0 for success */
	CALL_FREE, /* (block, ...) */
};
