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
#include "sample/bpf/python_shared.h"

#define PYTHON_STEPS 32 /* Two nested loops of this many reach MAX_PYTHON_ENTRIES. */
#define PYTHON_KEY_WORDS 32
#define LONGEST_EXCERPT 4096
#define LONGEST_TEXT_HEAD 72
#define FRAME_INSTRUCTION 56
#define C_FRAME_PREVIOUS 16
#define TYPE_ITEM_SIZE 40
#define FIRST_SHIM_OWNER 3
#define REFERENCE_TAGS 3
#define HIGHEST_TID (1 << 22)

/* Where the C library keeps a thread's first values, from the thread pointer. */
#ifdef __TARGET_ARCH_arm64
#define GLIBC_VALUES (-0x740 + 0x110)
#else
#define GLIBC_VALUES 0x310
#define MUSL_VALUES_POINTER 0x80
#endif

struct python_walk {
	bool is_busy; /* A trigger can be preempted by another on the same CPU. */
	bool is_short_of_room;
	struct python_layout layout;
	__u32 described;
	__u64 process;
	__u64 frame, c_frame, code_type;
	__u64 loop_witness; /* A frame that the chain must not come back to. */
	__u64 words[PYTHON_KEY_WORDS];
	struct python_code_head code;
	struct python_text_head text;
	struct python_stack stack;
	/* The verifier cannot see that an excerpt ends in time, so there is room for one more. */
	__u8 body[PYTHON_AREA + sizeof(struct python_excerpt) + LONGEST_EXCERPT];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct python_walk);
} python_walk_map SEC(".maps");

#define READ_USER(place, address) \
	(bpf_probe_read_user(&(place), sizeof(place), (void *)(address)) == 0)

static __always_inline void *python_body_at(struct python_walk *walk, __u64 offset)
{
	barrier_var(offset);
	return walk->body + (offset & (PYTHON_AREA - 8));
}

static __always_inline void add_python_entry(struct python_walk *walk, __u64 address,
                                             __u32 fingerprint, __s32 instruction)
{
	struct python_entry *entry = python_body_at(walk, walk->stack.count++ * sizeof(*entry));

	*entry = (struct python_entry){address, fingerprint, instruction};
}

static __always_inline __u64 frame_word(struct python_walk *walk, __u64 offset)
{
	return walk->words[offset / 8 % PYTHON_KEY_WORDS];
}

/* Only code objects are made of two-byte items. */
static __always_inline bool is_code(struct python_walk *walk)
{
	__u64 item_size;

	if (!walk->code_type && READ_USER(item_size, walk->code.type + TYPE_ITEM_SIZE) &&
	    item_size == 2)
		walk->code_type = walk->code.type;
	return walk->code_type && walk->code.type == walk->code_type;
}

static __always_inline bool add_python_frame(struct python_walk *walk)
{
	__u64 code = frame_word(walk, walk->layout.frame_code) & ~(__u64)REFERENCE_TAGS;
	__s64 offset = frame_word(walk, FRAME_INSTRUCTION) - code - walk->layout.code_instructions;

	if (!READ_USER(walk->code, code) || !is_code(walk) ||
	    (__u64)(offset + 2) > 2 * walk->code.instruction_count + 2)
		return false;
	/* A page that is out of reach costs the name, not the chain. */
	bpf_probe_read_user(&walk->text, sizeof(walk->text), (void *)walk->code.qualified_name);
	add_python_entry(walk, code, python_fingerprint(&walk->code, &walk->text), offset);
	return true;
}

/* Takes in one frame. 0 if there is no next. */
__noinline int ember_python_step(void)
{
	struct python_walk *walk = only_entry(&python_walk_map);

	if (!walk || bpf_probe_read_user(walk->words, 80, (void *)walk->frame) != 0)
		return 0;
	__u8 marker =
		frame_word(walk, walk->layout.frame_marker) >> walk->layout.frame_marker % 8 * 8;
	bool has_shims = walk->stack.version > 11;
	bool is_entry = marker >= (has_shims ? FIRST_SHIM_OWNER : 1);
	__u32 before = walk->stack.count;

	if (!(has_shims && is_entry) && !add_python_frame(walk))
		return 0;
	if (is_entry) {
		add_python_entry(walk, has_shims ? walk->frame : walk->c_frame, 0, PYTHON_ANCHOR);
		if (!has_shims && !READ_USER(walk->c_frame, walk->c_frame + C_FRAME_PREVIOUS))
			return 0;
	}
	if (before / 16 != walk->stack.count / 16 && (before / 16 & (before / 16 + 1)) == 0)
		walk->loop_witness = walk->frame;
	walk->frame = frame_word(walk, walk->layout.frame_previous);
	if (walk->frame == walk->loop_witness)
		walk->stack.count = 1;
	else if (!walk->frame && is_entry)
		walk->stack.ending = PYTHON_WHOLE;
	else if (walk->stack.count >= MAX_PYTHON_ENTRIES)
		walk->stack.ending = PYTHON_TOO_DEEP;
	else
		return walk->frame != 0;
	return 0;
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

__noinline int ember_python_steps(void)
{
	for (int i = 0; i < PYTHON_STEPS; i++)
		if (!ember_python_step())
			return 0;
	return 1;
}

__noinline int ember_python_descriptions(void)
{
	for (int i = 0; i < PYTHON_STEPS; i++)
		if (!ember_python_describe())
			return 0;
	return 1;
}

/* 1 if this one of the thread's values is its Python state, which names the thread. */
__noinline int ember_python_try_value(__u64 index, __u64 pointer)
{
	struct python_walk *walk = only_entry(&python_walk_map);

	if (!walk)
		return 0;
	barrier_var(index);
	__u64 state = walk->words[index % PYTHON_KEY_WORDS];
	if (state < PAGE || !READ_USER(walk->text, state + walk->layout.thread_id) ||
	    pointer - walk->text.references >= PAGE || walk->text.type - 1 >= HIGHEST_TID)
		return 0;
	walk->c_frame = state;
	if (walk->layout.c_frame && !READ_USER(walk->c_frame, state + walk->layout.c_frame))
		return 0;
	return READ_USER(walk->frame, walk->c_frame + walk->layout.current_frame);
}

__noinline int ember_python_find_state(__u64 values, __u64 pointer)
{
	struct python_walk *walk = only_entry(&python_walk_map);

	if (!walk || !READ_USER(walk->words, values))
		return 0;
	for (__u64 i = 0; i < PYTHON_KEY_WORDS; i++)
		if (ember_python_try_value(i, pointer))
			return 1;
	return 0;
}

static __always_inline bool find_python_frame(struct python_walk *walk, __u64 pointer)
{
	if (ember_python_find_state(pointer + GLIBC_VALUES, pointer))
		return walk->frame != 0;
#ifdef MUSL_VALUES_POINTER
	if (READ_USER(walk->frame, pointer + MUSL_VALUES_POINTER) &&
	    ember_python_find_state(walk->frame, pointer))
		return walk->frame != 0;
#endif
	return false;
}

/* Gives the size of what it has read. One of ember_python_release and copy_python must follow. */
__noinline int ember_python_read(__u32 program, __u64 pointer, __u64 process)
{
	struct control *control = only_entry(&control_map);

	if (!control)
		return 0;
	__u32 known = control->python_programs[program % PYTHON_SLOTS];
	if (known != python_program_entry(program, known) || !known)
		return 0;
	struct python_walk *walk = only_entry(&python_walk_map);
	if (!walk || walk->is_busy)
		return 0;
	walk->is_busy = true;
	walk->layout = python_layout_of((__u8)known);
	if (!find_python_frame(walk, pointer)) {
		walk->is_busy = false;
		return 0;
	}
	walk->stack = (struct python_stack){.version = known, .ending = PYTHON_BROKEN};
	walk->process = process;
	walk->loop_witness = walk->frame;
	walk->code_type = walk->described = walk->is_short_of_room = 0;
	for (int i = 0; i < PYTHON_STEPS && ember_python_steps();)
		i++;
	walk->stack.size = sizeof(walk->stack) + walk->stack.count * sizeof(struct python_entry);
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
