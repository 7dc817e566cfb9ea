/*
 * Helpers for the BPF code that copies a thread's labels. A native runtime's NAME_copy_labels
 * appends the labels to the snapshot, and may adjust the range of stack to copy.
 */
#pragma once

#include "sample/bpf/stack_copy.h"
#include "sample/bpf/walk_state.h"

/* Stored in walk_state's `own`. A native runtime's variables may follow it. */
struct label_reading {
	struct label_source_key key;
	struct label_source source;
	__u64 size; /* Of the copy so far. */
	/* Nonzero after a failed read. BPF cannot wait for a page that the kernel is migrating. */
	__u64 errors;
} __attribute__((may_alias));

#define BEGIN_READING                          \
	struct walk_state *walk = this_walk(); \
	if (!walk)                             \
		return 0;                      \
	struct label_reading *reading = (void *)walk->own

static __always_inline bool read_for_labels(struct walk_state *walk, void *to, __u32 size,
                                            __u64 address)
{
	long status = bpf_probe_read_user(to, size, (void *)address);

	((struct label_reading *)walk->own)->errors |= status;
	return status == 0;
}

static __always_inline __u64 peek_word(struct walk_state *walk, __u64 address)
{
	read_for_labels(walk, &walk->word, sizeof(walk->word), address);
	return walk->word;
}

static __always_inline __u8 *label_byte(struct walk_state *walk, __u64 offset)
{
	offset += walk->head.size - sizeof(walk->head);
	barrier_var(offset);
	return walk->body + (offset & (SNAPSHOT_AREA - 1));
}
