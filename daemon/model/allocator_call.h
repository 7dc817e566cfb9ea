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

/* In struct heap_arguments, a value N of this or more is not an argument but the constant 2^N. */
#define FIRST_FIXED_SIZE 8

/* Which argument of a runtime's allocation function holds each value: from 1, or 0 for none. */
struct heap_arguments {
	unsigned char bytes; /* The bytes to count for the call, such as a whole buffer. */
	unsigned char object_bytes; /* The size of the object that led to it. */
	unsigned char type; /* Its type, which the runtime's reader names. */
	unsigned char start; /* If set, `bytes` is an end address and this is the start. */
};

/* The layout of a heap that, like TCMalloc, caches a span of objects for each size class. */
struct span_layout {
	/* Field offsets: `spans` in the cache struct, and the other three in the span struct. */
	unsigned short spans, count, count_before, object_size;
	unsigned short first_argument, second_argument; /* Places in struct pt_regs. */
};

enum exit_kind {
	EXIT_BY_RETURN,
	EXIT_BY_MEMSET, /* A tail call of memset or the like, which return their first argument. */
	EXIT_BY_INDIRECT_JUMP, /* Only the running program can tell where to. */
};
