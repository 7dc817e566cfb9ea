/*
 * Reads the running thread's Python frames. It needs no address in the process: the thread's state
 * is found among its thread-specific values, so all that the collector has to say, once for each
 * executable, is the version. Every later process of it is read from its first sample on.
 *
 * The functions that are not static are verified once each, however often a loop calls them. They
 * keep their state in a map, because the stack is nearly used up by their callers.
 */
#pragma once

#include "sample/bpf/control_map.h"

static __always_inline struct python_walk *python_walk_of_cpu(void);

#define PYTHON_WALK_IN_HAND python_walk_of_cpu()
#define PYTHON_WALK_STEP __noinline
#include "sample/bpf/python_walk.h"

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct python_walk);
} python_walk_map SEC(".maps");

static __always_inline struct python_walk *python_walk_of_cpu(void)
{
	return only_entry(&python_walk_map);
}

/* 0 if it does not fit. What cannot be read is left for the collector to try. */
static __always_inline int add_excerpt(struct python_walk *walk, __u64 address, __u64 size)
{
	struct python_excerpt *excerpt =
		python_body_at(walk, walk->stack.size - sizeof(walk->stack));

	barrier_var(size);
	if (size > LONGEST_EXCERPT || walk->stack.size + sizeof(*excerpt) + size + 8 > PYTHON_AREA)
		return 0;
	*excerpt = (struct python_excerpt){address, size};
	if (bpf_probe_read_user(excerpt + 1, size, (void *)address) != 0)
		return 0;
	walk->stack.size += sizeof(*excerpt) + (size + 7) / 8 * 8;
	return 1;
}

__noinline int ember_python_copy_text(__u64 address, __u32 is_string)
{
	struct python_walk *walk = only_entry(&python_walk_map);
	__u8 state;

	if (!walk || !READ_USER(walk->text, address) ||
	    !READ_USER(state, address + PYTHON_TEXT_STATE))
		return 0;
	__u64 width = is_string ? python_text_width(state) : 1;
	return add_excerpt(walk, address, LONGEST_TEXT_HEAD + walk->text.length * width);
}

/* Copies what names the next entry's code, unless that has been sent. 0 if there is no next. */
__noinline int ember_python_describe(void)
{
	struct python_walk *walk = only_entry(&python_walk_map);
	struct control *control = only_entry(&control_map);

	if (!walk || !control || walk->described >= walk->stack.count)
		return 0;
	struct python_entry *entry = python_body_at(walk, walk->described++ * sizeof(*entry));
	__u64 key = mix(mix(walk->process, entry->address), entry->fingerprint);
	__u32 *sent = &control->python_sent[key % PYTHON_SLOTS];
	if (entry->instruction == PYTHON_ANCHOR || *sent == key >> 32)
		return 1;
	*sent = key >> 32;
	if (!READ_USER(walk->code, entry->address) ||
	    !add_excerpt(walk, entry->address, sizeof(walk->code)) ||
	    !ember_python_copy_text(walk->code.qualified_name, true) ||
	    !ember_python_copy_text(walk->code.file, true) ||
	    !ember_python_copy_text(walk->code.line_table, false))
		walk->is_short_of_room = true;
	return 1;
}

__noinline int ember_python_descriptions(void)
{
	for (int i = 0; i < PYTHON_STEPS; i++)
		if (!ember_python_describe())
			return 0;
	return 1;
}

/* Gives the size of what it has read. One of ember_python_release and copy_python must follow. */
__noinline int ember_python_read(__u32 program, __u64 pointer, __u64 process)
{
	struct control *control = only_entry(&control_map);

	if (!control)
		return 0;
	__u32 known = notes_on(control, program)->runs_python;
	if (known != python_program_entry(program, known) || !known)
		return 0;
	struct python_walk *walk = only_entry(&python_walk_map);
	if (!walk || walk->is_busy)
		return 0;
	walk->is_busy = true;
	if (!walk_python_frames(walk, known, pointer)) {
		walk->is_busy = false;
		return 0;
	}
	walk->process = process;
	for (int i = 0; i < PYTHON_STEPS && ember_python_descriptions();)
		i++;
	return walk->stack.size;
}

__noinline int ember_python_release(__u64 size)
{
	struct python_walk *walk = only_entry(&python_walk_map);

	if (walk && size)
		walk->is_busy = false;
	return 0;
}

/* The room that a record needs for both, worked out without a branch for the verifier to follow. */
static __always_inline __u64 room_with_python(__u64 stack_size, __u64 python_size)
{
	__u64 area = PYTHON_AREA + is_below(stack_size, PYTHON_AREA) * (stack_size - PYTHON_AREA);
	__u64 both = stack_size + is_below(0, python_size) * area;

	return both + is_below(both, 2 * python_size) * (2 * python_size - both);
}

/* True if the collector should read some names itself, while the process still has them. */
static __always_inline bool copy_python(struct sample_record *record, __u64 capacity)
{
	struct python_walk *walk = only_entry(&python_walk_map);
	__u64 area = python_area(capacity);

	if (!walk)
		return false;
	__u64 size = walk->stack.size;
	bool is_short_of_room = walk->is_short_of_room;
	barrier_var(size);
	if (size <= area)
		record->has_python = bpf_probe_read_kernel(record->stack + (capacity - area), size,
		                                           &walk->stack) == 0;
	walk->is_busy = false;
	return is_short_of_room;
}
