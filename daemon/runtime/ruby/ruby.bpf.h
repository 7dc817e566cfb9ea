/*
 * The walk along a Ruby thread's control frames. Names take too many steps for BPF, so the
 * collector reads them, and checks each against a fingerprint.
 */
#pragma once

#include "runtime/located.h"
#include "runtime/ruby/ruby_layout.h"
#include "runtime/thread_values.h"

#define RUBY_NESTED_BLOCKS 16
#define RUBY_STATUS_MASK 3 /* 0 while the thread may run Ruby code. */

/* Flags in the first word of a frame's environment. */
enum {
	RUBY_OUTERMOST_SCOPE = 0x02,
	RUBY_FRAME_FROM_C = 0x20,
	RUBY_FRAME_DEFINED_BY_BLOCK = 0x40,
	RUBY_FRAME_OF_C = 0x80,
	RUBY_KIND_MASK = 0x7fff0001,
	RUBY_METHOD_FRAME = 0x11110001,
	RUBY_C_METHOD_FRAME = 0x55550001,
	RUBY_DUMMY_FRAME = 0x79990001,
};

struct ruby_walk {
	__u64 thread;
	struct {
		__u64 start, words, frame;
	} stack; /* The start of the execution context. */
	struct {
		__u64 method, outer, flags;
	} scope; /* These end at the environment pointer. */
	__u64 object[2];
	__u64 frame[8];
	__u64 flags, path;
} __attribute__((may_alias));

#define BEGIN_RUBY_STEP                              \
	struct walk_state *state = this_walk();      \
	if (!state)                                  \
		return 0;                            \
	struct ruby_walk *walk = (void *)state->own; \
	const struct ruby_layout *at __attribute__((unused)) = &RUBY_BUILD(&state->layout)->at

/* Where the text of a string lies. It overwrites the walk's copy. */
SHARED_FUNCTION struct excerpt ruby_text(struct walk_state *state, const struct ruby_layout *at,
                                         __u64 string)
{
	__u64 *words = state->copy.words;

	if (!copy_object(&state->copy, string, 32) || (words[0] & RUBY_TYPE_MASK) != RUBY_STRING)
		return (struct excerpt){0};
	if (words[0] & RUBY_EMBEDDING_FLAG)
		return (struct excerpt){words[3], words[2]};
	/* In 3.1 the text takes the place of the length, which is in the flags. */
	return (struct excerpt){string + at->embedded_text,
	                        at->embedded_text == 16 ? words[0] >> 14 & 31 : words[2]};
}

/* `path` is a string, or an array of the path as given and the real path. Gives the former. */
SHARED_FUNCTION __u64 ruby_path(struct walk_state *state, __u64 path)
{
	__u64 flags = peek(state, path);

	if ((flags & RUBY_TYPE_MASK) != RUBY_ARRAY)
		return path;
	return peek(state, flags & RUBY_EMBEDDING_FLAG ? path + 16 : peek(state, path + 32));
}

/* Fingerprints the code at `address`, and the method entry in `state->evidence`. */
WALK_STEP int ember_ruby_locate(__u64 address)
{
	BEGIN_RUBY_STEP;
	__u64 evidence = state->evidence;
	state->located.fingerprint = evidence & RUBY_TAGS;
	if (evidence & ~RUBY_TAGS) {
		if (!copy_object(&state->copy, evidence & ~RUBY_TAGS, at->method_owner + 8) ||
		    (state->copy.words[0] & RUBY_INTERNAL_TYPE_MASK) != RUBY_METHOD_ENTRY)
			return 0;
		/* No two definitions ever have the same serial number. */
		add_to_fingerprint(state, word_at(&state->copy, at->method_owner));
		add_to_fingerprint(state, peek(state, word_at(&state->copy, at->method_definition) +
		                                              at->definition_serial));
	}
	if (evidence & RUBY_IS_METHOD)
		return 1;
	if (!copy_object(&state->copy, address, at->code_body + 8) ||
	    (state->copy.words[0] & RUBY_INTERNAL_TYPE_MASK) != RUBY_CODE ||
	    !copy_object(&state->copy, word_at(&state->copy, at->code_body), at->body_lines))
		return 0;
	add_to_fingerprint(state, state->copy.words[0]);
	add_to_fingerprint(state, word_at(&state->copy, at->body_instructions));
	/* The labels, the first line and the place in the source. */
	for (int i = 0; i < 4; i++)
		add_to_fingerprint(state, word_at(&state->copy, at->body_base_label + 8 * i));
	walk->path = word_at(&state->copy, at->body_path);
	state->located.texts[TEXT_NAME] =
		ruby_text(state, at, word_at(&state->copy, at->body_label));
	hash_text(state, TEXT_NAME);
	state->located.texts[TEXT_FILE] = ruby_text(state, at, ruby_path(state, walk->path));
	hash_text(state, TEXT_FILE);
	return 1;
}

/* Steps out by one scope, since a block's method entry is in an outer scope. 0 ends the search. */
WALK_STEP int ember_ruby_leave_scope(void)
{
	BEGIN_RUBY_STEP;
	(void)READ_USER(walk->object, walk->scope.method);
	if ((walk->object[0] & RUBY_INTERNAL_TYPE_MASK) == RUBY_MATCH_VARIABLES) {
		walk->scope.method = walk->object[1];
		walk->object[0] = peek(state, walk->scope.method);
	}
	if ((walk->object[0] & RUBY_INTERNAL_TYPE_MASK) == RUBY_METHOD_ENTRY)
		return 0;
	walk->scope.method = 0;
	return !(walk->scope.flags & RUBY_OUTERMOST_SCOPE) &&
	       READ_USER(walk->scope, (walk->scope.outer & ~3ULL) - 16);
}

SHARED_FUNCTION __u64 ruby_frame_member(const struct ruby_walk *walk, __u64 offset)
{
	barrier_var(offset);
	return walk->frame[offset / 8 % 8];
}

/* Handles one frame. 0 ends the walk. */
WALK_STEP int ember_ruby_step(void)
{
	BEGIN_RUBY_STEP;
	if (walk->stack.frame + at->frame_size >= walk->stack.start + 8 * walk->stack.words)
		return end_whole(state); /* The outermost frame is a dummy. */
	if (state->head.count >= MAX_TOKENS) {
		state->head.ending = SNAPSHOT_TOO_DEEP;
		return 0;
	}
	if (!READ_USER(walk->frame, walk->stack.frame) ||
	    !READ_USER(walk->scope, ruby_frame_member(walk, at->frame_environment) - 16) ||
	    !(walk->scope.flags & 1))
		return 0;
	walk->stack.frame += at->frame_size;
	walk->flags = walk->scope.flags;
	__u64 kind = walk->flags & RUBY_KIND_MASK;
	__u64 address = ruby_frame_member(walk, at->frame_code);
	if (kind != RUBY_C_METHOD_FRAME &&
	    (kind == RUBY_DUMMY_FRAME || walk->flags & RUBY_FRAME_OF_C || !address))
		return 1;

	for (int i = 0; i < RUBY_NESTED_BLOCKS && ember_ruby_leave_scope();)
		i++;
	__u64 evidence = walk->scope.method;
	if (kind == RUBY_C_METHOD_FRAME)
		address = evidence;
	if (evidence && (kind == RUBY_METHOD_FRAME || kind == RUBY_C_METHOD_FRAME ||
	                 walk->flags & RUBY_FRAME_DEFINED_BY_BLOCK))
		evidence |= RUBY_IS_METHOD;
	state->evidence = evidence;
	if (!ember_ruby_locate(address))
		return 0;
	/* The collector knows where the instructions begin, so the low bits are enough. */
	add_token(state, address, state->located.fingerprint, walk->frame[0] >> 3 & 0xffffff);
	add_token(state, state->evidence, 0, TOKEN_EVIDENCE);
#ifdef __bpf__
	note_name(state, mix(address, state->located.fingerprint));
#endif
	if (walk->flags & RUBY_FRAME_FROM_C && !(walk->flags & RUBY_FRAME_OF_C))
		add_anchor(state, 0);
	return 1;
}

DEFINE_STEPS(ruby)

/*
 * 1 if `context` is an execution context: its thread points back at it, and it has a stack. A
 * thread's own struct would pass the first test, but not the second.
 */
WALK_STEP int ember_ruby_try_context(__u64 context)
{
	BEGIN_RUBY_STEP;
	if (context < PAGE || context % 8)
		return 0;
	walk->thread = peek(state, context + at->context_thread);
	return walk->thread >= PAGE && peek(state, walk->thread + at->thread_context) == context &&
	       READ_USER(walk->stack, context) && walk->stack.words >> 32 == 0 &&
	       walk->stack.frame - walk->stack.start < 8 * walk->stack.words;
}

DEFINE_THREAD_LOCAL_SEARCH(ruby, ember_ruby_try_context)

/* The GC flag is process-wide, so rule out a thread that sleeps or has released the GVL. */
WALK_STEP int ember_ruby_is_collecting(void)
{
	BEGIN_RUBY_STEP;
	const struct ruby_build *build = RUBY_BUILD(&state->layout);
	if (!build->collecting_flag ||
	    peek(state, walk->thread + at->thread_status) & RUBY_STATUS_MASK)
		return 0;
	__u64 heap = peek(state, peek(state, walk->thread + at->thread_vm) + build->vm_heap);
	return (peek(state, heap + build->heap_flags) & build->collecting_flag) != 0;
}

WALK_STEP int ember_ruby_walk(void)
{
	struct walk_state *state = this_walk();

	if (!state || !find_ruby_local(state))
		return 0;
#ifdef __bpf__
	state->age = process_age();
	if (ember_ruby_is_collecting())
		add_token(state, RUBY_COLLECTING, 0, 0);
#endif
	walk_ruby();
#ifdef __bpf__
	leave_names_to_collector(state);
#endif
	return state->head.count || state->head.ending != SNAPSHOT_WHOLE;
}

#ifdef __bpf__
WALK_STEP int ember_ruby_describe(__u64 address)
{
	return 1;
}
#endif
