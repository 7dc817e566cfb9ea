/*
 * Helpers for a runtime that names a function by up to three strings: owner, name and file. The
 * runtime supplies one `locate` step, which finds these from the function's address. That one step
 * yields the walk's fingerprints, BPF's excerpts (copies of the memory that it read), and the
 * collector's summaries.
 */
#pragma once

#include "runtime/walk.h"

#define HASHED_WORDS 8
#define LONGEST_LOCATED_TEXT 512

SHARED_FUNCTION void begin_locating(struct walk_state *walk)
{
	struct located_function *located = &walk->located;

	located->fingerprint = located->read_count = 0;
	for (int i = 0; i < TEXT_COUNT; i++)
		located->texts[i].size = 0;
}

SHARED_FUNCTION void note_read(struct walk_state *walk, __u64 address, __u64 size)
{
	__u64 index = walk->located.read_count++;

	barrier_var(index);
	walk->located.reads[index % MOST_NOTED_READS] = (struct excerpt){address, size};
}

/* Reads into `walk->copy`, and notes the read so that it can be sent as an excerpt. */
SHARED_FUNCTION bool copy_noted(struct walk_state *walk, __u64 address, __u64 size)
{
	note_read(walk, address, size);
	return copy_object(&walk->copy, address, size);
}

SHARED_FUNCTION __u64 peek_noted(struct walk_state *walk, __u64 address)
{
	note_read(walk, address, sizeof(__u64));
	return peek(walk, address);
}

SHARED_FUNCTION void add_to_fingerprint(struct walk_state *walk, __u64 value)
{
	walk->located.fingerprint = mix(walk->located.fingerprint, value);
}

/* Hashes the end of a string that the runtime keeps no hash for. Overwrites `walk->copy`. */
SHARED_FUNCTION __u64 hash_of_ending(struct walk_state *walk, __u64 address, __u64 size)
{
	__u64 hashed = lesser(size, HASHED_WORDS * sizeof(__u64));
	__u64 hash = 0;

	for (int i = 0; i < HASHED_WORDS; i++)
		walk->copy.words[i] = 0;
	copy_object(&walk->copy, address + size - hashed, hashed);
	for (int i = 0; i < HASHED_WORDS; i++)
		hash = mix(hash, walk->copy.words[i]);
	return hash;
}

/* The fingerprint uses contents, not addresses, since freed code's addresses are soon reused. */
SHARED_FUNCTION void set_text(struct walk_state *walk, int which, __u64 address, __u64 size)
{
	size = lesser(size, LONGEST_LOCATED_TEXT);
	walk->located.texts[which] = (struct excerpt){address, size};
	note_read(walk, address, size);
	add_to_fingerprint(walk, size);
}

SHARED_FUNCTION void hash_text(struct walk_state *walk, int which)
{
	add_to_fingerprint(walk, hash_of_ending(walk, walk->located.texts[which].address,
	                                        walk->located.texts[which].size));
}

#ifdef __bpf__
__noinline int ember_send_read(__u64 index)
{
	struct walk_state *walk = this_walk();

	if (!walk || index >= walk->located.read_count)
		return 1;
	barrier_var(index);
	struct excerpt *read = &walk->located.reads[index % MOST_NOTED_READS];
	return add_excerpt(walk, read->address, read->size);
}

/* Adds an excerpt for each read. 0 if they did not fit. Inline, as each call takes stack. */
static __always_inline int send_located(void)
{
	for (int i = 0; i < MOST_NOTED_READS; i++)
		if (!ember_send_read(i))
			return 0;
	return 1;
}
#endif
