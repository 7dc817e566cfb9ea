/* A thread's thread-specific values and thread-local variables, for a runtime's walk. */
#pragma once

#include "runtime/walk.h"

/*
 * Offsets from the thread pointer. glibc keeps the first 32 thread-specific values there, each
 * after a serial number.
 */
#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#define GLIBC_VALUES (-0x740 + 0x110)
#define TLS_VECTOR 0
#else
#define GLIBC_VALUES 0x310
#define MUSL_VALUES_POINTER 0x80
#define TLS_VECTOR 8 /* Points at the dynamic thread vector: each file's thread-local block. */
#endif

/* pthread_getspecific(), or 0. */
SHARED_FUNCTION __u64 thread_value(struct walk_state *walk, __u64 key)
{
#ifdef MUSL_VALUES_POINTER
	/* Detect musl: it has thread list links where glibc repeats the thread pointer. */
	if (peek(walk, walk->thread_pointer + 16) != walk->thread_pointer ||
	    peek(walk, walk->thread_pointer + 24) == walk->thread_pointer)
		return peek(walk, peek(walk, walk->thread_pointer + MUSL_VALUES_POINTER) + 8 * key);
#endif
	return key < 32 ? peek(walk, walk->thread_pointer + GLIBC_VALUES + 16 * key + 8) : 0;
}

#define VECTOR_WORDS 48
#define BLOCK_WORDS 31

/*
 * Defines find_NAME_local(), which searches for a thread-local variable that has no symbol. It
 * passes each word of each file's TLS block to `accept`, a step that must not change `walk->copy`.
 * `walk->hint` remembers the index of the block that matched.
 */
#define DEFINE_THREAD_LOCAL_SEARCH(name, accept)                                      \
	WALK_STEP int ember_##name##_try_block(__u64 index)                           \
	{                                                                             \
		struct walk_state *walk = this_walk();                                \
		if (!walk)                                                            \
			return 0;                                                     \
		__u64 vector = peek(walk, walk->thread_pointer + TLS_VECTOR);         \
		__u64 size = lesser(walk->layout.thread_local_size, 8 * BLOCK_WORDS); \
		if (peek(walk, vector + 8 * index) < PAGE ||                          \
		    !copy_object(&walk->copy, walk->word, size))                      \
			return 0;                                                     \
		for (__u64 i = 0; i < BLOCK_WORDS; i++) {                             \
			if (accept(walk->copy.words[i] * is_below(8 * i, size))) {    \
				walk->hint = index;                                   \
				return 1;                                             \
			}                                                             \
		}                                                                     \
		return 0;                                                             \
	}                                                                             \
	SHARED_FUNCTION bool find_##name##_local(struct walk_state *walk)             \
	{                                                                             \
		if (walk->hint)                                                       \
			return ember_##name##_try_block(walk->hint);                  \
		for (__u64 index = 1; index < VECTOR_WORDS; index++)                  \
			if (ember_##name##_try_block(index))                          \
				return true;                                          \
		return false;                                                         \
	}
