/*
 * The walk along a thread's Python frames. BPF runs it for the running thread, and the collector
 * for one that is asleep. Each first defines PYTHON_WALK_IN_HAND, which gives the walk's state, and
 * PYTHON_WALK_STEP, which begins a function that is not to be inlined.
 */
#pragma once

#include "sample/bpf/python_shared.h"

/* NOLINTBEGIN(performance-no-int-to-ptr): these addresses are another process's. */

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
#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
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

#define READ_USER(place, address) \
	(bpf_probe_read_user(&(place), sizeof(place), (void *)(address)) == 0)

SHARED_FUNCTION void *python_body_at(struct python_walk *walk, __u64 offset)
{
	barrier_var(offset);
	return walk->body + (offset & (PYTHON_AREA - 8));
}

SHARED_FUNCTION void add_python_entry(struct python_walk *walk, __u64 address, __u32 fingerprint,
                                      __s32 instruction)
{
	struct python_entry *entry = python_body_at(walk, walk->stack.count++ * sizeof(*entry));

	*entry = (struct python_entry){address, fingerprint, instruction};
}

SHARED_FUNCTION __u64 frame_word(struct python_walk *walk, __u64 offset)
{
	return walk->words[offset / 8 % PYTHON_KEY_WORDS];
}

/* Only code objects are made of two-byte items. */
SHARED_FUNCTION bool is_code(struct python_walk *walk)
{
	__u64 item_size;

	if (!walk->code_type && READ_USER(item_size, walk->code.type + TYPE_ITEM_SIZE) &&
	    item_size == 2)
		walk->code_type = walk->code.type;
	return walk->code_type && walk->code.type == walk->code_type;
}

SHARED_FUNCTION bool add_python_frame(struct python_walk *walk)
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
PYTHON_WALK_STEP int ember_python_step(void)
{
	struct python_walk *walk = PYTHON_WALK_IN_HAND;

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

PYTHON_WALK_STEP int ember_python_steps(void)
{
	for (int i = 0; i < PYTHON_STEPS; i++)
		if (!ember_python_step())
			return 0;
	return 1;
}

/* 1 if this one of the thread's values is its Python state, which names the thread. */
PYTHON_WALK_STEP int ember_python_try_value(__u64 index, __u64 pointer)
{
	struct python_walk *walk = PYTHON_WALK_IN_HAND;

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

PYTHON_WALK_STEP int ember_python_find_state(__u64 values, __u64 pointer)
{
	struct python_walk *walk = PYTHON_WALK_IN_HAND;

	if (!walk || !READ_USER(walk->words, values))
		return 0;
	for (__u64 i = 0; i < PYTHON_KEY_WORDS; i++)
		if (ember_python_try_value(i, pointer))
			return 1;
	return 0;
}

SHARED_FUNCTION bool find_python_frame(struct python_walk *walk, __u64 pointer)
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

/* Fills in the walk's stack and entries. False if the thread is in no Python frame. */
SHARED_FUNCTION bool walk_python_frames(struct python_walk *walk, __u8 version, __u64 pointer)
{
	walk->layout = python_layout_of(version);
	if (!find_python_frame(walk, pointer))
		return false;
	walk->stack = (struct python_stack){.version = version, .ending = PYTHON_BROKEN};
	walk->loop_witness = walk->frame;
	walk->code_type = walk->described = walk->is_short_of_room = 0;
	for (int i = 0; i < PYTHON_STEPS && ember_python_steps();)
		i++;
	walk->stack.size = sizeof(walk->stack) + walk->stack.count * sizeof(struct python_entry);
	return true;
}

/* NOLINTEND(performance-no-int-to-ptr) */
