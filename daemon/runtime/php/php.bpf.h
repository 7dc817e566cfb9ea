/*
 * The walk along PHP's frames. Without OPcache every function is freed at the end of its request,
 * and the next request reuses the addresses, so the names are copied here.
 */
#pragma once

#include "runtime/located.h"
#include "runtime/php/php_layout.h"

enum {
	PHP_BUILT_IN = 1,
	PHP_USER_CODE = 2,
	PHP_EVAL_CODE = 4
};

struct php_walk {
	__u64 frame;
	__u64 witness[2];
	__u64 frame_words[8];
	struct object_copy function;
} __attribute__((may_alias));

#define BEGIN_PHP_STEP                              \
	struct walk_state *state = this_walk();     \
	if (!state)                                 \
		return 0;                           \
	struct php_walk *walk = (void *)state->own; \
	const struct php_layout *at = &PHP_BUILD(&state->layout)->at

SHARED_FUNCTION void locate_php_string(struct walk_state *state, const struct php_layout *at,
                                       int which, __u64 string)
{
	if (!string || !copy_noted(state, string, at->string_text))
		return;
	set_text(state, which, string + at->string_text, word_at(&state->copy, at->string_length));
	if (state->copy.words[0] >> 32 & at->interned_flag)
		add_to_fingerprint(state, word_at(&state->copy, at->string_hash));
	else
		hash_text(state, which);
}

/* Gives the kind of function, or 0 if it is none. */
WALK_STEP int ember_php_locate(__u64 address)
{
	BEGIN_PHP_STEP;
	begin_locating(state);
	if (!copy_object(&walk->function, address, at->function_class + 8))
		return 0;
	__u8 kind = walk->function.words[0];
	bool has_code = kind == PHP_USER_CODE || kind == PHP_EVAL_CODE;
	__u64 size = has_code ? at->first_line + 4 : at->function_class + 8;
	if (has_code ? !copy_object(&walk->function, address, size) : kind != PHP_BUILT_IN)
		return 0;
	note_read(state, address, size);

	__u64 class = word_at(&walk->function, at->function_class);
	locate_php_string(state, at, TEXT_OWNER,
	                  class ? peek_noted(state, class + at->class_name) : 0);
	locate_php_string(state, at, TEXT_NAME, word_at(&walk->function, at->function_name));
	locate_php_string(state, at, TEXT_FILE,
	                  has_code ? word_at(&walk->function, at->function_file) : 0);
	return kind;
}

SHARED_FUNCTION __u64 php_frame_member(const struct php_walk *walk, __u64 offset)
{
	barrier_var(offset);
	return walk->frame_words[offset / 8 % 8] >> offset % 8 * 8;
}

/* PHP saves a frame's instruction pointer only where it may throw, so it starts out stale. */
SHARED_FUNCTION __u32 php_line(struct walk_state *state, struct php_walk *walk,
                               const struct php_layout *at)
{
	__u64 instruction = php_frame_member(walk, at->frame_instruction);
	__u32 count = member_at(&walk->function, at->instruction_count);

	if (instruction - word_at(&walk->function, at->instructions) <
	    (__u64)count * at->instruction_size)
		return peek(state, instruction + at->instruction_line);
	return member_at(&walk->function, at->first_line);
}

/* Handles one frame. 0 ends the walk. */
WALK_STEP int ember_php_step(void)
{
	BEGIN_PHP_STEP;
	if (!READ_USER(walk->frame_words, walk->frame))
		return 0;
	/* A frame without a function stands for a generator that delegates. */
	__u64 function = php_frame_member(walk, at->frame_function);
	int kind = function ? ember_php_locate(function) : PHP_BUILT_IN;
	if (!kind)
		return 0;
	if (kind != PHP_BUILT_IN) {
		add_token(state, function, state->located.fingerprint,
		          php_line(state, walk, at) & 0x7fffffff);
		if (php_frame_member(walk, at->frame_flags) >> 16 & at->called_from_c)
			add_anchor(state, 0);
	} else if (function && state->located.texts[TEXT_NAME].size) {
		add_token(state, function, state->located.fingerprint, 0);
	} else if (function && state->anchored && state->anchored == state->head.count) {
		/* The bottom of a fiber, which has a native stack of its own. */
		return end_whole(state);
	}
	walk->frame = php_frame_member(walk, at->frame_previous);
	return walk->frame ? may_go_on(state, walk->frame, walk->witness) : end_whole(state);
}

DEFINE_STEPS(php)

WALK_STEP int ember_php_walk(void)
{
	BEGIN_PHP_STEP;
	if (state->head.bias == UNKNOWN_BIAS)
		return 0;
	walk->frame = peek(state, state->head.bias + PHP_BUILD(&state->layout)->globals +
	                                  at->current_frame);
	if (!walk->frame)
		return 0;
	walk->witness[0] = walk->frame;
	walk->witness[1] = 0;
	walk_php();
	return state->head.count || state->head.ending != SNAPSHOT_WHOLE;
}

#ifdef __bpf__
WALK_STEP int ember_php_describe(__u64 address)
{
	return ember_php_locate(address) && send_located();
}
#endif
