/*
 * Adds the running thread's own labels to its snapshot: its native runtime's, or OpenTelemetry's
 * thread context. They change with each request, so the collector could not read them later.
 */
#pragma once

#include "sample/bpf/label_reading.h"

#define LABEL_SOURCES 1024
#define LABEL_ROOM (MOST_LABEL_BYTES + 8)
#define LABELS_UNREAD_BIT 30
#define UNALLOCATED_BLOCK (~0ULL) /* glibc's entry for a module that the thread has not used. */
#define COPY_NATIVE_LABELS(name)                   \
	if (reading->source.kind == LABELS_##name) \
		name##_copy_labels(walk, reading, extent);

DEFINE_MAP(label_sources, LRU_HASH, 0, LABEL_SOURCES, struct label_source_key, struct label_source);

static __always_inline void copy_thread_context(struct walk_state *walk,
                                                struct label_reading *reading)
{
	const struct label_source *source = &reading->source;
	const struct thread_context *head = (const void *)walk->copy.words;
	__u64 at = walk->thread_pointer;

	if (source->module) {
		at = peek_word(walk, at + vector_place(source));
		if (peek_word(walk, at + VECTOR_LENGTH_PLACE(source)) < source->module)
			return;
		at = peek_word(walk, at + VECTOR_ENTRY_PLACE(source));
		if (!at || at == UNALLOCATED_BLOCK)
			return;
	}
	at = peek_word(walk, at + source->local);
	if (!at || !read_for_labels(walk, walk->copy.words, sizeof(*head), at) ||
	    head->is_valid != 1)
		return;
	__u64 size = lesser(sizeof(*head) + head->attributes_size, MOST_LABEL_BYTES - 1);
	barrier_var(size);
	if (read_for_labels(walk, label_byte(walk, reading->size), size % MOST_LABEL_BYTES, at))
		reading->size += size;
}

static __always_inline bool find_label_source(struct label_reading *reading)
{
	struct label_source *source = bpf_map_lookup_elem(&label_sources, &reading->key);

	if (source)
		reading->source = *source;
	return source;
}

/*
 * Takes the snapshot's size so far, and gives the new size. It may change which stack is copied.
 * LABELS_UNREAD_BIT is set for a program with no known source too: the collector may yet find one.
 */
__noinline int ember_add_labels(__u32 program, __u32 pid, __u64 size, struct stack_extent *extent)
{
	struct control *control = only_entry(&control_map);

	if (!control || !extent || !notes_on(control, program)->may_have_labels)
		return size | 1 << LABELS_UNREAD_BIT;
	BEGIN_READING;
	if ((!size && walk->is_busy) || size + LABEL_ROOM > SNAPSHOT_AREA)
		return size | 1 << LABELS_UNREAD_BIT;
	walk->is_busy = true;
	if (!size) {
		walk->head = (struct snapshot_head){sizeof(walk->head)};
		walk->is_short_of_room = false;
	}
	walk->thread_pointer = thread_pointer(bpf_get_current_task_btf());
	walk->labels_size = 0;
	reading->size = sizeof(struct label_copy);
	reading->errors = 0;
	*label_byte(walk, offsetof(struct label_copy, is_cut)) = false;
	reading->key = (struct label_source_key){program};
	if (find_label_source(reading)) {
		NATIVE_RUNTIMES(COPY_NATIVE_LABELS)
	} else if (reading->key.pid = pid, find_label_source(reading)) {
		copy_thread_context(walk, reading);
	} else {
		reading->errors = -1;
	}
	if (reading->size > sizeof(struct label_copy)) {
		*label_byte(walk, offsetof(struct label_copy, kind)) = reading->source.kind;
		walk->labels_size = reading->size;
		size = walk->head.size += reading->size;
	}
	__u64 is_unread = reading->errors >> 63; /* An error is negative. */
	walk->is_busy = size != 0;
	return size | is_unread << LABELS_UNREAD_BIT;
}
