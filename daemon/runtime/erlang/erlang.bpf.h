/*
 * Lists the return addresses on an Erlang process's stack where the sample's copy falls short: in
 * C code, which runs on a scheduler's stack, and in deep recursion. See collector/own_stack.h.
 */
#pragma once

#include "runtime/erlang/erlang_layout.h"
#include "runtime/thread_values.h"

#define ERLANG_THREAD_KEYS 32
#define ERLANG_DEEP_STACK (8 * 1024) /* A smaller stack cannot hold too many frames. */
#define ERLANG_LARGEST_STACK (1ULL << 31)
#define ERLANG_REPEATS_FROM 512
#define ERLANG_RECENT 8
#define ERLANG_SHARED_FRAME 16
#define ERLANG_WORDS (sizeof(struct object_copy) / 8)

struct erlang_walk {
	__u64 pointer; /* The thread's stack pointer. */
	__u64 scheduler, registers, process;
	__u64 heap_top, saved_top, start, next, end;
	__u64 in_register; /* Where the stack may begin instead of at `saved_top`. */
	__u64 recent[ERLANG_RECENT];
} __attribute__((may_alias));

#define BEGIN_ERLANG_STEP                       \
	struct walk_state *state = this_walk(); \
	if (!state)                             \
		return 0;                       \
	struct erlang_walk *walk = (void *)state->own
#define ERLANG_AT(member) (BEAM_BUILD(&state->layout)->at.member)

/* Erlang loops by recursion, so deep in a stack repeated frames are dropped, as in a backtrace. */
WALK_STEP int ember_erlang_take_word(__u64 index)
{
	BEGIN_ERLANG_STEP;
	__u64 word = word_at(&state->copy, 8 * index), is_repeat = 0;

	/*
	 * Skip terms, which have low tag bits. Near the start, such a word may return to shared
	 * code.
	 */
	if ((word % 4 && walk->next + 8 * index - walk->start >= ERLANG_SHARED_FRAME) ||
	    word < PAGE || word - walk->start <= walk->end - walk->start)
		return 0;
	for (int i = 0; i < ERLANG_RECENT; i++)
		is_repeat |= is_below(walk->recent[i] ^ word, 1);
	if ((is_repeat && state->head.count > ERLANG_REPEATS_FROM) ||
	    state->head.count >= MAX_TOKENS)
		return 0;
	if (!is_repeat) {
		__builtin_memmove(&walk->recent[1], walk->recent, sizeof(walk->recent) - 8);
		walk->recent[0] = word;
	}
	add_token(state, word, walk->next + 8 * index - walk->start, 0);
	return 0;
}

/* Scans one chunk of the stack. 0 if no more should follow. */
WALK_STEP int ember_erlang_step(void)
{
	BEGIN_ERLANG_STEP;
	__u64 size = lesser(walk->end - walk->next, sizeof(state->copy) - 8);

	if (!copy_object(&state->copy, walk->next, size))
		return 0;
	/* A plain comparison would replace the constant bound, which Linux 6.1 needs. */
	for (__u64 i = 0; i < ERLANG_WORDS && is_below(8 * i, size); i++)
		ember_erlang_take_word(i);
	walk->next += size;
	return walk->next < walk->end && state->head.count < MAX_TOKENS;
}

DEFINE_STEPS(erlang)

/* 1 if pthread key `key` holds this thread's scheduler, whose thread id is the thread pointer. */
WALK_STEP int ember_erlang_try_key(__u64 key)
{
	BEGIN_ERLANG_STEP;
	walk->scheduler = thread_value(state, key);
	state->hint = key;
	return walk->scheduler >= PAGE &&
	       peek(state, walk->scheduler + ERLANG_AT(scheduler_thread)) == state->thread_pointer;
}

WALK_STEP int ember_erlang_offer(__u64 word)
{
	BEGIN_ERLANG_STEP;
	if (word % 8 == 0 && word > walk->heap_top && word < walk->end && word > walk->in_register)
		walk->in_register = word;
	return 0;
}

/*
 * For a short call into C the JIT keeps the Erlang stack pointer in RBP, which C may have pushed
 * since. The collector's unwinder recovers it exactly, so the scan need only start at or below it.
 */
WALK_STEP int ember_erlang_find_start(__u64 frame_pointer)
{
	BEGIN_ERLANG_STEP;
	/* The scheduler's registers lie on its stack, just above the frames of C. */
	walk->registers = peek(state, walk->scheduler);
	__u64 size = lesser(walk->registers - walk->pointer, sizeof(state->copy) - 8);

	walk->in_register = 0;
	ember_erlang_offer(frame_pointer);
	copy_object(&state->copy, walk->registers - size, size);
	for (__u64 i = 0; i < ERLANG_WORDS && is_below(8 * i, size); i++)
		ember_erlang_offer(state->copy.words[i]);
	walk->start = lesser(walk->in_register ?: walk->saved_top, walk->saved_top);
	return 0;
}

#if defined(__bpf__) && !defined(__TARGET_ARCH_arm64)
#define SAVED_RBP 4

/* For a normal scheduler, not a dirty one. 0 if the sample's copy already holds the whole stack. */
WALK_STEP int ember_erlang_place_anchor(void)
{
	BEGIN_ERLANG_STEP;
	const __u64 *saved = (const __u64 *)bpf_task_pt_regs(bpf_get_current_task_btf());

	bpf_probe_read_kernel(&walk->pointer, 8, saved + SAVED_SP);
	if (walk->pointer < walk->heap_top || walk->pointer >= walk->end) {
		bpf_probe_read_kernel(&state->word, 8, saved + SAVED_RBP);
		ember_erlang_find_start(state->word);
	} else if (walk->end - walk->pointer >= ERLANG_DEEP_STACK) {
		walk->start = walk->saved_top = walk->pointer;
	} else {
		return 0;
	}
	add_token(state, walk->start, walk->saved_top - walk->start, TOKEN_ANCHOR);
	return 1;
}
#else
WALK_STEP int ember_erlang_place_anchor(void)
{
	return 0;
}
#endif

/*
 * On a dirty scheduler, `process_next` is where a garbage collection interrupted the process. In a
 * call it points just after the function's name instead, and gives no frame.
 */
WALK_STEP int ember_erlang_begin_dirty(void)
{
	BEGIN_ERLANG_STEP;
	__u64 next = peek(state, walk->process + ERLANG_AT(process_next));

	add_token(state, 0, 0, TOKEN_ANCHOR);
	if (next !=
	    peek(state, walk->process + ERLANG_AT(process_function)) + ERLANG_AT(function_size))
		add_token(state, next, 0, 0);
	return 0;
}

WALK_STEP int ember_erlang_walk(void)
{
	BEGIN_ERLANG_STEP;
	bool is_scheduler = ember_erlang_try_key(state->hint);

	for (__u64 key = 0; key < ERLANG_THREAD_KEYS && !is_scheduler; key++)
		is_scheduler = ember_erlang_try_key(key);
	if (!is_scheduler ||
	    !(walk->process = peek(state, walk->scheduler + ERLANG_AT(scheduler_process))))
		return 0;
	walk->heap_top = peek(state, walk->process + ERLANG_AT(process_heap_top));
	walk->start = walk->saved_top = peek(state, walk->process + ERLANG_AT(process_stack_top));
	walk->end = peek(state, walk->process + ERLANG_AT(process_stack_end));
	if (peek(state, walk->scheduler + ERLANG_AT(scheduler_dirty_number)))
		ember_erlang_begin_dirty();
	else if (!ember_erlang_place_anchor())
		return 0;
	if (walk->end - walk->start > ERLANG_LARGEST_STACK)
		return 0;
	__builtin_memset(walk->recent, 0, sizeof(walk->recent));
	walk->next = walk->start;
	walk_erlang();
	state->head.ending = walk->next < walk->end ? SNAPSHOT_TOO_DEEP : SNAPSHOT_WHOLE;
	state->described = state->head.count;
	return 1;
}

#ifdef __bpf__
WALK_STEP int ember_erlang_describe(__u64 address)
{
	return 1;
}
#endif
