/*
 * The walk along a thread's Python frames. The thread's state is among its thread-specific values.
 * With sub-interpreters a thread has a state in each, found in the interpreters' thread lists.
 */
#pragma once

#include "runtime/python/python_layout.h"
#include "runtime/thread_values.h"

#define PYTHON_KEY_WORDS 32
#define PYTHON_STATES 4
#define PYTHON_LIST_STEPS 16 /* Two nested loops of this many. */
#define LONGEST_TEXT_HEAD 80
#define STATE_INTERPRETER 16
#define C_FRAME_PREVIOUS 16
#define FIRST_SHIM_OWNER 3
#define REFERENCE_TAGS 3

struct python_walk {
	__u64 states[PYTHON_STATES]; /* Innermost first. */
	__u64 state_count, states_walked;
	/* The next interpreter and thread state to examine in the lists. */
	__u64 interpreter, listed;
	__u64 thread, frame, c_frame, code_type;
	__u64 witness[2];
	__u64 sizes[2];
	struct object_copy code;
	struct python_text text;
} __attribute__((may_alias));
_Static_assert(sizeof(struct python_walk) <= sizeof((struct walk_state){0}.own), "too large");

#define BEGIN_PYTHON_STEP                              \
	struct walk_state *state = this_walk();        \
	if (!state)                                    \
		return 0;                              \
	struct python_walk *walk = (void *)state->own; \
	const struct python_layout *at = &PYTHON_BUILD(&state->layout)->at

SHARED_FUNCTION bool is_python_code(struct python_walk *walk, const struct python_layout *at)
{
	__u64 type = word_at(&walk->code, at->object_type);

	if (!walk->code_type && READ_USER(walk->sizes, type + at->type_size) &&
	    walk->sizes[0] == at->code_instructions &&
	    walk->sizes[1] == 2 * (at->version >= FIRST_PYTHON_WITH_DATA_STACK))
		walk->code_type = type;
	return walk->code_type && type == walk->code_type;
}

/* Adds the token of the frame that is in `state->copy`. */
WALK_STEP int ember_python_add_frame(void)
{
	BEGIN_PYTHON_STEP;
	__u64 code = word_at(&state->copy, at->frame_code) & ~(__u64)REFERENCE_TAGS;
	if (!copy_object(&walk->code, code, at->code_instructions) || !is_python_code(walk, at))
		return 0;

	__s64 offset = member_at(&state->copy, at->frame_instruction);
	if (at->version < FIRST_PYTHON_WITH_DATA_STACK) {
		offset = (__s64)(__s32)offset * (at->version == 9 ? 1 : 2);
	} else {
		/* Without the GIL, each thread specialises a copy of the instructions. */
		__u32 copy = at->frame_copy ? member_at(&state->copy, at->frame_copy) : 0;
		offset -=
			copy ? peek(state, word_at(&walk->code, at->code_copies) + 8 + 8ULL * copy)
			     : code + at->code_instructions;
		if ((__u64)(offset + 2) > 2 * word_at(&walk->code, at->text_length) + 2)
			return 0;
	}
	/* If this read fails, only the frame's name is lost, and the walk goes on. */
	(void)READ_USER(walk->text, word_at(&walk->code, at->code_name) + at->text_length);
	add_token(state, code, python_fingerprint(at, &walk->code, &walk->text), offset);
	return 1;
}

/* 1 if `thread` is a PyThreadState of this thread and has a frame. The walk then starts there. */
WALK_STEP int ember_python_enter(__u64 thread)
{
	BEGIN_PYTHON_STEP;
	if (thread < PAGE || state->thread_pointer - peek(state, thread + at->thread_id) >= PAGE ||
	    !peek(state, peek(state, thread + STATE_INTERPRETER) + at->first_thread))
		return 0;
	walk->thread = walk->c_frame = thread;
	if (at->c_frame && at->version >= FIRST_PYTHON_WITH_DATA_STACK)
		walk->c_frame = peek(state, thread + at->c_frame);
	walk->frame = peek(state, walk->c_frame + at->current_frame);
	return walk->frame &&
	       walk->frame != (at->base_frame ? peek(state, thread + at->base_frame) : 0);
}

/* Handles one frame. 0 ends the walk. */
WALK_STEP int ember_python_step(void)
{
	BEGIN_PYTHON_STEP;
	if (!copy_object(&state->copy, walk->frame, (at->frame_marker | 7) + 1))
		return 0;
	bool has_shims = at->version >= FIRST_PYTHON_WITH_SHIMS;
	bool is_object = at->version < FIRST_PYTHON_WITH_DATA_STACK;
	bool is_entry = is_object || (__u8)member_at(&state->copy, at->frame_marker) >=
	                                     (has_shims ? FIRST_SHIM_OWNER : 1);
	if (!(has_shims && is_entry) && !ember_python_add_frame())
		return 0;
	/* From 3.15 the outermost entry frame lies in the thread's state, and gets no anchor. */
	if (is_entry && !(has_shims && walk->frame - walk->thread < PAGE))
		add_anchor(state, is_object ? 0 : has_shims ? walk->frame : walk->c_frame);
	if (is_entry && !has_shims && !is_object)
		walk->c_frame = peek(state, walk->c_frame + C_FRAME_PREVIOUS);
	walk->frame = word_at(&state->copy, at->frame_previous);
	if (walk->frame)
		return may_go_on(state, walk->frame, walk->witness);
	if (!is_entry)
		return 0;
	__u64 next = ++walk->states_walked;
	if (next >= walk->state_count)
		return end_whole(state);
	barrier_var(next);
	return ember_python_enter(walk->states[next % PYTHON_STATES]);
}

DEFINE_STEPS(python)

SHARED_FUNCTION void keep_python_state(struct python_walk *walk, __u64 thread)
{
	__u64 index = walk->state_count++;

	barrier_var(index);
	walk->states[index % PYTHON_STATES] = thread;
}

/* Looks at the next state in the lists, which have the newest interpreter first. 0 at their end. */
WALK_STEP int ember_python_list_step(void)
{
	BEGIN_PYTHON_STEP;
	if (!walk->listed) {
		if (!walk->interpreter)
			return 0;
		walk->listed = peek(state, walk->interpreter + at->first_thread);
		walk->interpreter = peek(state, walk->interpreter + at->next_interpreter);
	}
	if (ember_python_enter(walk->listed))
		keep_python_state(walk, walk->listed);
	walk->listed = peek(state, walk->listed + at->next_thread);
	return walk->state_count < PYTHON_STATES;
}

WALK_STEP int ember_python_list_steps(void)
{
	for (int i = 0; i < PYTHON_LIST_STEPS; i++)
		if (!ember_python_list_step())
			return 0;
	return 1;
}

WALK_STEP int ember_python_search_values(__u64 values)
{
	struct walk_state *state = this_walk();

	if (!state || !READ_USER(state->copy, values))
		return 0;
	struct python_walk *walk = (void *)state->own;
	for (int i = 0; i < PYTHON_KEY_WORDS; i++) {
		if (ember_python_enter(state->copy.words[i])) {
			keep_python_state(walk, walk->thread);
			return 1;
		}
	}
	return 0;
}

DEFINE_THREAD_LOCAL_SEARCH(python, ember_python_enter)

WALK_STEP int ember_python_walk(void)
{
	BEGIN_PYTHON_STEP;
	walk->state_count = walk->states_walked = walk->listed = walk->code_type = 0;
	walk->interpreter = peek(state, state->head.bias + PYTHON_BUILD(&state->layout)->runtime +
	                                        at->first_interpreter);
	if (state->head.bias != UNKNOWN_BIAS && walk->interpreter &&
	    peek(state, walk->interpreter + at->next_interpreter))
		for (int i = 0; i < PYTHON_LIST_STEPS && ember_python_list_steps();)
			i++;
	if (!walk->state_count && at->version >= FIRST_PYTHON_WITHOUT_KEY) {
		if (!find_python_local(state))
			return 0;
		keep_python_state(walk, walk->thread);
	}
	if (!walk->state_count)
		ember_python_search_values(state->thread_pointer + GLIBC_VALUES);
#ifdef MUSL_VALUES_POINTER
	if (!walk->state_count)
		ember_python_search_values(
			peek(state, state->thread_pointer + MUSL_VALUES_POINTER));
#endif
	if (!walk->state_count || !ember_python_enter(walk->states[0]))
		return 0;
	walk->witness[0] = walk->frame;
	walk->witness[1] = 0;
	walk_python();
	return 1;
}

#ifdef __bpf__
WALK_STEP int ember_python_copy_text(__u64 address, __u32 is_string)
{
	BEGIN_PYTHON_STEP;
	if (!READ_USER(walk->text, address + at->text_length))
		return 0;
	__u64 width = is_string ? python_text_flags(at, walk->text.state) & 7 : 1;
	return add_excerpt(state, address, LONGEST_TEXT_HEAD + walk->text.length * width);
}

WALK_STEP int ember_python_describe(__u64 address)
{
	BEGIN_PYTHON_STEP;
	return copy_object(&walk->code, address, at->code_instructions) &&
	       add_excerpt(state, address, at->code_instructions) &&
	       ember_python_copy_text(word_at(&walk->code, at->code_name), true) &&
	       ember_python_copy_text(word_at(&walk->code, at->code_file), true) &&
	       ember_python_copy_text(word_at(&walk->code, at->code_lines), false);
}
#endif
