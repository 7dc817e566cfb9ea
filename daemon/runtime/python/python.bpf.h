/*
 * The walk along a thread's Python frames. It needs no address in the process: the thread's state
 * is found among its thread-specific values, so all that it has to be told, once for each
 * executable, is the version. Every later process of it is read from its first sample on.
 */
#pragma once

#include "runtime/python/python_layout.h"
#include "runtime/walk.h"

#define PYTHON_STEPS 32 /* Two nested loops of this many reach MAX_TOKENS. */
#define PYTHON_KEY_WORDS 32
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
	struct python_layout layout;
	__u64 frame, c_frame, code_type;
	__u64 loop_witness; /* A frame that the chain must not come back to. */
	__u64 words[PYTHON_KEY_WORDS];
	struct python_code_head code;
	struct python_text_head text;
} __attribute__((may_alias));
_Static_assert(sizeof(struct python_walk) <= sizeof((struct walk_state){0}.own), "too large");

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

SHARED_FUNCTION bool add_python_frame(struct walk_state *state, struct python_walk *walk)
{
	__u64 code = frame_word(walk, walk->layout.frame_code) & ~(__u64)REFERENCE_TAGS;
	__s64 offset = frame_word(walk, FRAME_INSTRUCTION) - code - walk->layout.code_instructions;

	if (!READ_USER(walk->code, code) || !is_code(walk) ||
	    (__u64)(offset + 2) > 2 * walk->code.instruction_count + 2)
		return false;
	/* A page that is out of reach costs the name, not the chain. */
	(void)READ_USER(walk->text, walk->code.qualified_name);
	add_token(state, code, python_fingerprint(&walk->code, &walk->text), offset);
	return true;
}

/* Takes in one frame. 0 if there is no next. */
WALK_STEP int ember_python_step(void)
{
	struct walk_state *state = walk_of(RUNTIME_python);

	if (!state)
		return 0;
	struct python_walk *walk = (void *)state->own;
	struct snapshot_head *head = &state->head;
	if (!read_walked(walk->words, 80, walk->frame))
		return 0;
	__u8 marker =
		frame_word(walk, walk->layout.frame_marker) >> walk->layout.frame_marker % 8 * 8;
	bool has_shims = head->version > 11;
	bool is_entry = marker >= (has_shims ? FIRST_SHIM_OWNER : 1);
	__u32 before = head->count;

	if (!(has_shims && is_entry) && !add_python_frame(state, walk))
		return 0;
	if (is_entry) {
		add_token(state, has_shims ? walk->frame : walk->c_frame, 0, TOKEN_ANCHOR);
		if (!has_shims && !READ_USER(walk->c_frame, walk->c_frame + C_FRAME_PREVIOUS))
			return 0;
	}
	if (before / 16 != head->count / 16 && (before / 16 & (before / 16 + 1)) == 0)
		walk->loop_witness = walk->frame;
	walk->frame = frame_word(walk, walk->layout.frame_previous);
	if (walk->frame == walk->loop_witness) {
		head->count = 1;
		head->size = sizeof(*head) + sizeof(struct frame_token);
	} else if (!walk->frame && is_entry) {
		head->ending = SNAPSHOT_WHOLE;
	} else if (head->count >= MAX_TOKENS) {
		head->ending = SNAPSHOT_TOO_DEEP;
	} else {
		return walk->frame != 0;
	}
	return 0;
}

WALK_STEP int ember_python_steps(void)
{
	for (int i = 0; i < PYTHON_STEPS; i++)
		if (!ember_python_step())
			return 0;
	return 1;
}

/* 1 if this one of the thread's values is its Python state, which names the thread. */
WALK_STEP int ember_python_try_value(__u64 index)
{
	struct walk_state *state = walk_of(RUNTIME_python);

	if (!state)
		return 0;
	struct python_walk *walk = (void *)state->own;
	barrier_var(index);
	__u64 thread = walk->words[index % PYTHON_KEY_WORDS];
	if (thread < PAGE || !READ_USER(walk->text, thread + walk->layout.thread_id) ||
	    state->thread_pointer - walk->text.references >= PAGE ||
	    walk->text.type - 1 >= HIGHEST_TID)
		return 0;
	walk->c_frame = thread;
	if (walk->layout.c_frame && !READ_USER(walk->c_frame, thread + walk->layout.c_frame))
		return 0;
	return READ_USER(walk->frame, walk->c_frame + walk->layout.current_frame);
}

WALK_STEP int ember_python_find_state(__u64 values)
{
	struct walk_state *state = walk_of(RUNTIME_python);

	if (!state || !READ_USER(((struct python_walk *)state->own)->words, values))
		return 0;
	for (__u64 i = 0; i < PYTHON_KEY_WORDS; i++)
		if (ember_python_try_value(i))
			return 1;
	return 0;
}

SHARED_FUNCTION bool find_python_frame(struct python_walk *walk, __u64 pointer)
{
	if (ember_python_find_state(pointer + GLIBC_VALUES))
		return walk->frame != 0;
#ifdef MUSL_VALUES_POINTER
	if (READ_USER(walk->frame, pointer + MUSL_VALUES_POINTER) &&
	    ember_python_find_state(walk->frame))
		return walk->frame != 0;
#endif
	return false;
}

WALK_STEP int ember_python_walk(void)
{
	struct walk_state *state = walk_of(RUNTIME_python);

	if (!state)
		return 0;
	struct python_walk *walk = (void *)state->own;
	walk->layout = python_layout_of(state->head.version);
	if (!find_python_frame(walk, state->thread_pointer))
		return 0;
	walk->loop_witness = walk->frame;
	walk->code_type = 0;
	for (int i = 0; i < PYTHON_STEPS && ember_python_steps();)
		i++;
	return 1;
}

#ifdef __bpf__
WALK_STEP int ember_python_copy_text(__u64 address, __u32 is_string)
{
	struct walk_state *state = walk_of(RUNTIME_python);
	__u8 flags;

	if (!state)
		return 0;
	struct python_walk *walk = (void *)state->own;
	if (!READ_USER(walk->text, address) || !READ_USER(flags, address + PYTHON_TEXT_STATE))
		return 0;
	__u64 width = is_string ? python_text_width(flags) : 1;
	return add_excerpt(state, address, LONGEST_TEXT_HEAD + walk->text.length * width);
}

WALK_STEP int ember_python_describe(__u64 address)
{
	struct walk_state *state = walk_of(RUNTIME_python);

	if (!state)
		return 0;
	struct python_walk *walk = (void *)state->own;
	return READ_USER(walk->code, address) && add_excerpt(state, address, sizeof(walk->code)) &&
	       ember_python_copy_text(walk->code.qualified_name, true) &&
	       ember_python_copy_text(walk->code.file, true) &&
	       ember_python_copy_text(walk->code.line_table, false);
}
#endif
