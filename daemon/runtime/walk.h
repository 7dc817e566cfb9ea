/*
 * What a runtime's NAME.bpf.h is written with. BPF runs that walk for the running thread, and the
 * collector for one that is asleep. The file defines two functions:
 *
 *   WALK_STEP int ember_NAME_walk(void)     adds the tokens; 0 if the thread is in no such frame
 *   int ember_NAME_describe(__u64 address)  in BPF only: adds excerpts; 0 if they did not fit
 *
 * Each WALK_STEP is verified once and alone, so it begins with this_walk() and a test for NULL.
 * Linux 6.1 leaves room for four nested calls with 32 bytes of stack each, and two for describing.
 */
#pragma once

#ifdef __bpf__
#include "sample/bpf/walk_state.h"

#define WALK_STEP __noinline
#define read_walked(to, size, address) (bpf_probe_read_user(to, size, (void *)(address)) == 0)
/* Reads a C string into `copy`, truncating it to fit, and gives its length. */
#define measure_walked(copy, address)                                                          \
	({                                                                                     \
		long size = bpf_probe_read_user_str(copy, sizeof(*(copy)), (void *)(address)); \
		size > 0 ? size - 1 : 0;                                                       \
	})
#else
#include <stddef.h>

#include "sample/bpf/snapshot_shared.h"

#define WALK_STEP static inline
#define PAGE 4096
#define barrier_var(variable) (void)(variable)
struct walk_state *this_walk(void);
bool read_walked(void *to, size_t size, __u64 address); /* Clears `to` if it fails. */
size_t measure_walked(struct object_copy *copy, __u64 address);
#endif

#define WALK_STEPS 32 /* Two nested loops of this many reach MAX_TOKENS. */
#define READ_USER(place, address) read_walked(&(place), sizeof(place), address)

/* 0 if it cannot be read. */
SHARED_FUNCTION __u64 peek(struct walk_state *walk, __u64 address)
{
	(void)READ_USER(walk->word, address);
	return walk->word;
}

/* The masks below are for the verifier: a layout's offsets are aligned, and lie within the copy. */
SHARED_FUNCTION bool copy_object(struct object_copy *copy, __u64 address, __u64 size)
{
	barrier_var(size);
	return read_walked(copy, size % sizeof(*copy), address);
}

SHARED_FUNCTION __u64 word_at(const struct object_copy *copy, __u64 offset)
{
	barrier_var(offset);
	return copy->words[offset / 8 % 32];
}

/* A smaller member is in the low bits. */
SHARED_FUNCTION __u64 member_at(const struct object_copy *copy, __u64 offset)
{
	return word_at(copy, offset) >> offset % 8 * 8;
}

SHARED_FUNCTION void add_token(struct walk_state *walk, __u64 address, __u32 fingerprint,
                               __s32 position)
{
	struct frame_token *token = snapshot_body_at(walk, walk->head.count++ * sizeof(*token));

	*token = (struct frame_token){address, fingerprint, position};
	walk->head.size += sizeof(*token);
}

SHARED_FUNCTION void add_anchor(struct walk_state *walk, __u64 address)
{
	add_token(walk, address, 0, TOKEN_ANCHOR);
	walk->anchored = walk->head.count;
}

SHARED_FUNCTION void keep_tokens(struct walk_state *walk, __u16 count)
{
	walk->head.count = count;
	walk->head.size = sizeof(walk->head) + count * sizeof(struct frame_token);
}

/* Ends a walk that reached the root. Drops tokens after the last anchor, which run in no loop. */
SHARED_FUNCTION int end_whole(struct walk_state *walk)
{
	keep_tokens(walk, walk->anchored);
	walk->head.ending = SNAPSHOT_WHOLE;
	return 0;
}

/*
 * Whether the walk may go on to `next`. `witness` holds an earlier frame and a step count, to
 * detect cycles (Brent's method). After a cycle only the leaf is trusted.
 */
SHARED_FUNCTION int may_go_on(struct walk_state *walk, __u64 next, __u64 *witness)
{
	if (next == witness[0]) {
		keep_tokens(walk, walk->head.count > 0);
		return 0;
	}
	witness[1]++;
	if (!(witness[1] & (witness[1] - 1)))
		witness[0] = next;
	if (walk->head.count < MAX_TOKENS)
		return 1;
	walk->head.ending = SNAPSHOT_TOO_DEEP;
	return 0;
}

/* Defines ember_NAME_steps(), and walk_NAME(), which calls ember_NAME_step() until it gives 0. */
#define DEFINE_STEPS(name)                                                 \
	WALK_STEP int ember_##name##_steps(void)                           \
	{                                                                  \
		for (int i = 0; i < WALK_STEPS; i++)                       \
			if (!ember_##name##_step())                        \
				return 0;                                  \
		return 1;                                                  \
	}                                                                  \
	SHARED_FUNCTION void walk_##name(void)                             \
	{                                                                  \
		for (int i = 0; i < WALK_STEPS && ember_##name##_steps();) \
			i++;                                               \
	}
