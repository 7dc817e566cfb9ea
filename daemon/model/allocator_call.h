/* How the functions of the malloc family are entered and left. This also compiles for BPF. */
#pragma once

enum allocator_call {
	CALL_MALLOC, /* (size, ...) */
	CALL_CALLOC, /* (count, size) */
	CALL_REALLOC, /* (block, size, ...) */
	CALL_MEMALIGN, /* (alignment, size) */
	CALL_POSIX_MEMALIGN, /* (&block, alignment, size), and 0 for success */
	CALL_FREE, /* (block, ...) */
	CALL_RUNTIME, /* See struct heap_arguments. */
	CALL_SPAN_REFILL, /* (cache, class), when the span for a size class is full. */
	CALL_LARGE_SPAN, /* (cache, size) */
};

/* From here on a number is no argument, but stands for 2 to its power. */
#define FIRST_FIXED_SIZE 8

/* Which arguments of a function in a runtime's own heap tell what. They count from 1; 0 is none. */
struct heap_arguments {
	unsigned char bytes; /* What the call stands for, such as a whole buffer. */
	unsigned char object_bytes; /* The size of the object that led to it. */
	unsigned char type; /* Its type, which the runtime's reader names. */
	unsigned char start; /* With this, `bytes` is the end of a range that starts there. */
};

/* Of a heap that, like TCMalloc, has a cache with a span of objects for each size class. */
struct span_layout {
	/* Offsets: of the spans in a cache, and in a span of its counts and its objects' size. */
	unsigned short spans, count, count_before, object_size;
	unsigned short first_argument, second_argument; /* Places in struct pt_regs. */
};

enum exit_kind {
	EXIT_BY_RETURN,
	EXIT_BY_MEMSET, /* A tail call of memset or the like, which return their first argument. */
	EXIT_BY_INDIRECT_JUMP, /* Only the running program can tell where to. */
};
