/* How the functions of the malloc family are entered and left. This also compiles for BPF. */
#pragma once

enum allocator_call {
	CALL_MALLOC, /* (size, ...) */
	CALL_CALLOC, /* (count, size) */
	CALL_REALLOC, /* (block, size, ...) */
	CALL_MEMALIGN, /* (alignment, size) */
	CALL_POSIX_MEMALIGN, /* (&block, alignment, size), and 0 for success */
	CALL_FREE, /* (block, ...) */
};

enum exit_kind {
	EXIT_BY_RETURN,
	EXIT_BY_MEMSET, /* A tail call of memset or the like, which return their first argument. */
	EXIT_BY_INDIRECT_JUMP, /* Only the running program can tell where to. */
};
