/*
 * The walk along Perl's stacks of contexts. A context is a call, a loop or a block, and each stack
 * but the first was begun by C code, such as sort.
 */
#pragma once

#include "runtime/located.h"
#include "runtime/perl/perl_layout.h"
#include "runtime/thread_values.h"

#define PERL_CONTEXT_TYPE 0x0f
#define PERL_MULTICALL 0x10
#define PERL_BLOCK_EVAL 0xc0 /* eval { } and try { } */
#define PERL_FAKE_SUB 0x80 /* For code in a pattern. */
#define PERL_HAS_EXTRA 0x02000000

struct perl_walk {
	/* `statement` is what the next frame to be added is running. */
	__u64 stack, contexts, statement;
	__s64 left; /* Contexts left to walk on this stack. */
	__u64 first_token; /* The index of this stack's first token. */
	__u64 witness[2];
	__u64 package, name, file, is_running;
	struct {
		__u64 body;
		__u32 references, flags;
		__u64 value;
	} head; /* The header that every Perl value (SV) has. */
	struct object_copy context;
} __attribute__((may_alias));

#define BEGIN_PERL_STEP                              \
	struct walk_state *state = this_walk();      \
	if (!state)                                  \
		return 0;                            \
	struct perl_walk *walk = (void *)state->own; \
	const struct perl_layout *at = &PERL_BUILD(&state->layout)->at

SHARED_FUNCTION bool read_perl_head(struct walk_state *state, struct perl_walk *walk, __u64 value)
{
	note_read(state, value, sizeof(walk->head));
	return READ_USER(walk->head, value);
}

/* A shared key is a hash, a length and the text. */
SHARED_FUNCTION void locate_perl_key(struct walk_state *state, int which, __u64 key)
{
	if (!key)
		return;
	add_to_fingerprint(state, peek_noted(state, key));
	set_text(state, which, key + 8, state->word >> 32);
}

/* Sets the walk's name and package. */
SHARED_FUNCTION void read_perl_glob(struct walk_state *state, struct perl_walk *walk,
                                    const struct perl_layout *at, __u64 glob)
{
	walk->name = walk->package = 0;
	if (!glob || !read_perl_head(state, walk, glob) ||
	    !copy_noted(state, walk->head.body, at->glob_package + 8))
		return;
	walk->name = word_at(&state->copy, at->glob_name);
	walk->package = word_at(&state->copy, at->glob_package);
}

SHARED_FUNCTION __u64 perl_package_name(struct walk_state *state, struct perl_walk *walk,
                                        const struct perl_layout *at)
{
	if (!walk->package || !read_perl_head(state, walk, walk->package) ||
	    !(walk->head.flags & PERL_HAS_EXTRA))
		return 0;
	/* Before 5.36 a hash's extra data (xpvhv_aux) follows its buckets. */
	__u64 extra =
		at->hash_extra
			? walk->head.body + at->hash_extra
			: walk->head.value + 8 +
				  8 * peek_noted(state, walk->head.body + at->hash_last_bucket);
	copy_noted(state, extra, at->extra_name_count + 4);
	return (__u32)member_at(&state->copy, at->extra_name_count)
	               ? peek_noted(state, state->copy.words[0])
	               : state->copy.words[0];
}

WALK_STEP int ember_perl_locate(__u64 address)
{
	BEGIN_PERL_STEP;
	begin_locating(state);
	walk->is_running = address & PERL_TAGS;
	if (address & PERL_TAGS) {
		walk->file = peek_noted(state, (address & ~PERL_TAGS) + at->statement_file);
		if (!at->is_threaded) {
			/* A glob, whose name is the file's after "_<". */
			read_perl_glob(state, walk, at, walk->file);
			walk->file = walk->name ? walk->name + 8 + 2 : 0;
		}
	} else {
		if (!read_perl_head(state, walk, address) ||
		    (__u8)walk->head.flags != at->sub_type ||
		    !copy_noted(state, walk->head.body, at->sub_flags + 8))
			return 0;
		walk->is_running = (__u32)member_at(&state->copy, at->sub_flags + 4);
		walk->file = word_at(&state->copy, at->sub_file);
		walk->name = word_at(&state->copy, at->sub_glob);
		walk->package = word_at(&state->copy, at->sub_package);
		if (!(member_at(&state->copy, at->sub_flags) & at->named_flag))
			read_perl_glob(state, walk, at, walk->name);
		locate_perl_key(state, TEXT_NAME, walk->name);
		locate_perl_key(state, TEXT_OWNER, perl_package_name(state, walk, at));
	}
	set_text(state, TEXT_FILE, walk->file, measure_walked(&state->copy, walk->file));
	hash_text(state, TEXT_FILE);
	return 1;
}

SHARED_FUNCTION bool enter_perl_stack(struct walk_state *state, struct perl_walk *walk,
                                      const struct perl_layout *at)
{
	if (!copy_object(&state->copy, walk->stack, at->stack_top + 4))
		return false;
	walk->first_token = state->head.count;
	walk->contexts = word_at(&state->copy, at->stack_contexts);
	walk->left = (__s64)(__s32)member_at(&state->copy, at->stack_top) + 1;
	walk->stack = word_at(&state->copy, at->stack_previous);
	return walk->left >= 0;
}

/* Handles one context. 0 ends the walk. */
WALK_STEP int ember_perl_step(void)
{
	BEGIN_PERL_STEP;
	if (!walk->left)
		return walk->stack ? may_go_on(state, walk->stack, walk->witness) &&
		                             enter_perl_stack(state, walk, at)
		                   : end_whole(state);
	if (!copy_object(&walk->context, walk->contexts + --walk->left * at->context_size,
	                 at->context_size))
		return 0;

	__u8 flags = walk->context.words[0];
	__u8 type = flags & PERL_CONTEXT_TYPE;
	bool is_from_c = !word_at(&walk->context, at->context_return);
	__u64 address;
	if (type == at->sub_context && !(flags & PERL_FAKE_SUB)) {
		address = word_at(&walk->context, at->context_sub);
		is_from_c |= (flags & PERL_MULTICALL) != 0;
	} else if (type == at->eval_context && !(flags & PERL_BLOCK_EVAL)) {
		address = walk->statement | PERL_IN_FILE;
	} else if (!walk->left && (walk->stack ? !type : type == at->block_context)) {
		/* The block of a sort, or the main program. */
		address = walk->statement | (walk->stack ? PERL_IN_SORT : PERL_IN_FILE);
		is_from_c = true;
		/* A call that ends a sort block also looks called from C: drop its anchor. */
		if (walk->stack && state->anchored > walk->first_token &&
		    state->anchored == state->head.count)
			keep_tokens(state, state->head.count - 1);
	} else {
		return 1;
	}
	bool is_found = ember_perl_locate(address);
	/* While a sub is entered or left, its context holds nothing or an earlier sub. */
	if (!state->head.count && !walk->is_running)
		return 1;
	if (!is_found)
		return 0;
	add_token(state, address, state->located.fingerprint,
	          peek(state, walk->statement + at->statement_line) & 0x7fffffff);
	if (is_from_c)
		add_anchor(state, 0);
	walk->statement = word_at(&walk->context, at->context_caller);
	return may_go_on(state, walk->contexts + walk->left, walk->witness);
}

DEFINE_STEPS(perl)

WALK_STEP int ember_perl_walk(void)
{
	BEGIN_PERL_STEP;
	const struct perl_build *build = PERL_BUILD(&state->layout);
	if (state->head.bias == UNKNOWN_BIAS)
		return 0;
	if (at->is_threaded) {
		__u64 key = (__u32)peek(state, state->head.bias + build->thread_key);
		__u64 perl = thread_value(state, key);
		walk->stack = peek(state, perl + at->current_stack);
		walk->statement = peek(state, perl + at->current_statement);
	} else {
		walk->stack = peek(state, state->head.bias + build->current_stack);
		walk->statement = peek(state, state->head.bias + build->current_statement);
	}
	if (!walk->stack)
		return 0;
	walk->left = walk->witness[0] = walk->witness[1] = 0;
	/* Loops and blocks take steps but add no tokens, so the step limit may be reached first. */
	walk_perl();
	return state->head.count || state->head.ending != SNAPSHOT_WHOLE;
}

#ifdef __bpf__
WALK_STEP int ember_perl_describe(__u64 address)
{
	return ember_perl_locate(address) && send_located();
}
#endif
