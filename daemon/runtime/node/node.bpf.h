/*
 * A frame points at a closure, which the next collection of young objects may move. So this follows
 * the frame pointers, and records each closure's function and its fingerprint. The collector looks
 * up only the frames that its own unwinder finds, so a false frame here does no harm.
 *
 * Each frame gives two tokens. The first has the SharedFunctionInfo, or 0, and the code's
 * fingerprint as its position. The second is an anchor with the frame pointer, and the low 32 bits
 * of the code address as its fingerprint.
 */
#pragma once

#include "runtime/node/v8_layout.h"
#include "runtime/walk.h"

#define NODE_STEPS 16 /* Two nested loops of this many. */
#define NODE_LARGEST_FRAME (1 << 20)
#define NODE_SEARCHED_WORDS 32
#define NODE_SEARCHES 8
#define NODE_KNOWN_FUNCTIONS 256
#define NODE_AGE_SHIFT 27 /* Steps of 134 ms. */
#define NODE_MOST_STEPS_UNCHECKED 8

#ifdef __TARGET_ARCH_arm64
#define NODE_SAVED_FP 29
#define NODE_SAVED_LINK 30
#else
#define NODE_SAVED_FP 4
#endif

struct node_walk {
	struct v8_layout layout;
	__u64 frame_pointer, at;
	struct {
		__u64 closure, context, frame_pointer, return_address;
	} frame;
	__u64 shared, fingerprint;
	__u64 key; /* In node_functions. */
	__u64 closure_map, script, of_script; /* The last that were seen. */
	__u64 word, other_word;
	struct v8_scope scope;
	union {
		struct {
			__u64 words[V8_SHARED_WORDS];
			__u64 head[V8_SCOPE_HEAD_WORDS], tail[V8_SCOPE_TAIL_WORDS];
		};
		__u64 script_words[V8_SCRIPT_WORDS];
		__u64 stack[NODE_SEARCHED_WORDS];
	};
};

_Static_assert(sizeof(struct node_walk) <= sizeof((struct walk_state){0}.own), "no room");

/*
 * A cache of fingerprints, since each takes seven reads that all miss the CPU cache. While a
 * function's own words stay the same, an entry is trusted for half as long as it has been
 * unchanged, up to a second. Word 0 has the process's age at the first and the last computation,
 * and the fingerprint. Word 1 is word 0 XOR the key, to detect torn entries: CPUs share these
 * without a lock.
 */
__u64 node_functions[NODE_KNOWN_FUNCTIONS][2];

static __always_inline __u64 node_word(struct node_walk *walk, __u64 index)
{
	barrier_var(index);
	return walk->words[index % V8_SHARED_WORDS];
}

/* Sets `shared`. 0 if the frame has no closure. */
WALK_STEP int ember_node_find_function(void)
{
	struct walk_state *state = this_walk();

	if (!state)
		return 0;
	struct node_walk *walk = (void *)state->own;
	if (!v8_is_object(walk->frame.context) || !v8_is_object(walk->frame.closure) ||
	    !read_walked(walk->words, 40, walk->frame.closure - 1))
		return 0;
	if (v8_has_moved(walk->words[0]) && !read_walked(walk->words, 40, walk->words[0]))
		return 0;
	if (walk->words[0] != walk->closure_map &&
	    (!READ_USER(walk->word, walk->words[0] - 1 + V8_MAP_TYPE) ||
	     !v8_is_function_type(&walk->layout, walk->word)))
		return 0;
	walk->closure_map = walk->words[0];
	walk->shared = node_word(walk, walk->layout.function_shared);
	return 1;
}

/* Reads the function's words. 1 if the cache then gives its `fingerprint`. */
WALK_STEP int ember_node_recall(void)
{
	struct walk_state *state = this_walk();

	if (!state)
		return 0;
	struct node_walk *walk = (void *)state->own;
	walk->key = 0;
	if (!READ_USER(walk->words, walk->shared - 1))
		return 0;
	walk->key = mix(state->process, walk->shared);
	for (int i = 0; i < V8_SHARED_WORDS; i++)
		walk->key = mix(walk->key, walk->words[i]);
	volatile __u64 *known = node_functions[walk->key % NODE_KNOWN_FUNCTIONS];
	__u64 value = known[0];
	__u16 unchanged = (value >> 32) - (value >> 48);
	__u16 unchecked = (state->age >> NODE_AGE_SHIFT) - (value >> 32);
	if ((known[1] ^ value) != walk->key || unchecked >= unchanged / 2 ||
	    unchecked >= NODE_MOST_STEPS_UNCHECKED)
		return 0;
	walk->fingerprint = (__u32)value;
	return 1;
}

WALK_STEP int ember_node_remember(void)
{
	struct walk_state *state = this_walk();

	if (!state)
		return 0;
	struct node_walk *walk = (void *)state->own;
	volatile __u64 *known = node_functions[walk->key % NODE_KNOWN_FUNCTIONS];
	__u64 now = (__u16)(state->age >> NODE_AGE_SHIFT);
	__u64 value = known[0];
	bool is_same = (known[1] ^ value) == walk->key && (__u32)value == (__u32)walk->fingerprint;
	value = (is_same ? value >> 48 : now) << 48 | now << 32 | (__u32)walk->fingerprint;
	known[0] = value;
	known[1] = value ^ walk->key;
	return 1;
}

/* Sets `fingerprint`, as v8_function_read() does. 0 if something cannot be read. */
WALK_STEP int ember_node_take_fingerprint(void)
{
	struct walk_state *state = this_walk();

	if (!state)
		return 0;
	struct node_walk *walk = (void *)state->own;
	if (!walk->key)
		return 0;
	if (!v8_is_object(walk->words[V8_SHARED_DATA]))
		return 1;
	__u64 script = node_word(walk, walk->layout.shared_script);
	/* A built-in function has a plain name in place of a ScopeInfo. */
	__u64 scope = node_word(walk, walk->layout.shared_scope) - 1;
	if (!READ_USER(walk->head, scope) ||
	    !READ_USER(walk->word, walk->head[0] - 1 + V8_MAP_TYPE))
		return 0;
	if ((__u16)walk->word != walk->layout.scope_type)
		return 1;
	if (!READ_USER(walk->tail, scope + v8_scope_tail(&walk->layout, walk->head)))
		return 0;
	v8_scope_parse(&walk->layout, walk->head, walk->tail, &walk->scope);
	if (script != walk->script) {
		if (!READ_USER(walk->script_words, script - 1) ||
		    !READ_USER(walk->word,
		               walk->script_words[V8_SCRIPT_SOURCE] - 1 + V8_STRING_HASH))
			return 0;
		walk->other_word = 0;
		if (v8_is_object(walk->script_words[V8_SCRIPT_NAME]) &&
		    !READ_USER(walk->other_word,
		               walk->script_words[V8_SCRIPT_NAME] - 1 + V8_STRING_HASH))
			return 0;
		walk->script = script;
		walk->of_script =
			v8_script_fingerprint(walk->script_words, walk->word, walk->other_word);
	}
	walk->word = walk->other_word = 0;
	if (v8_is_object(walk->scope.name) &&
	    !READ_USER(walk->word, walk->scope.name - 1 + V8_STRING_HASH))
		return 0;
	if (v8_is_object(walk->scope.inferred_name) &&
	    !READ_USER(walk->other_word, walk->scope.inferred_name - 1 + V8_STRING_HASH))
		return 0;
	walk->fingerprint =
		v8_fingerprint(walk->of_script, &walk->scope, walk->word, walk->other_word);
	return 1;
}

WALK_STEP int ember_node_add_frame(__u64 at)
{
	struct walk_state *state = this_walk();

	if (!state)
		return 0;
	struct node_walk *walk = (void *)state->own;
	if (!READ_USER(walk->word, at - V8_CODE_MARK))
		return 0;
	add_token(state, walk->shared, walk->fingerprint, v8_code_fingerprint(walk->word));
	add_token(state, walk->frame_pointer, at, TOKEN_ANCHOR);
	note_name(state, mix(mix(walk->fingerprint, walk->word), at));
	return 1;
}

/* Adds one frame. 0 ends the walk. */
WALK_STEP int ember_node_step(__u64 other_place)
{
	struct walk_state *state = this_walk();

	if (!state)
		return 0;
	struct node_walk *walk = (void *)state->own;
	if (!READ_USER(walk->frame, walk->frame_pointer - V8_FRAME_FUNCTION))
		return 0;
	walk->fingerprint = 0;
	if (!ember_node_find_function() ||
	    !(ember_node_recall() || (ember_node_take_fingerprint() && ember_node_remember())))
		walk->shared = 0;
	if (walk->shared || walk->frame.context - 1 < V8_HIGHEST_MARKER) {
		ember_node_add_frame(walk->at);
		if (other_place)
			ember_node_add_frame(other_place - 1);
	}
	if (walk->frame.frame_pointer - walk->frame_pointer - 1 >= NODE_LARGEST_FRAME)
		return 0;
	walk->frame_pointer = walk->frame.frame_pointer;
	walk->at = (walk->frame.return_address << 16 >> 16) - 1;
	return 1;
}

WALK_STEP int ember_node_steps(void)
{
	for (int i = 0; i < NODE_STEPS; i++)
		if (!ember_node_step(0))
			return 0;
	return 1;
}

/* 1 if this stack word starts a chain of frame pointers. The walk then starts from it. */
WALK_STEP int ember_node_try_word(__u64 index, __u64 stack_pointer)
{
	struct walk_state *state = this_walk();

	if (!state)
		return 0;
	struct node_walk *walk = (void *)state->own;
	barrier_var(index);
	__u64 frame = walk->frame_pointer = walk->stack[index % NODE_SEARCHED_WORDS];
	for (int i = 0; i < 3; i++) {
		if (frame - stack_pointer - 1 >= NODE_LARGEST_FRAME ||
		    !READ_USER(walk->word, frame))
			return 0;
		stack_pointer = frame;
		frame = walk->word;
	}
	return 1;
}

/* A library without frame pointers has saved its caller's somewhere on the stack: find it. */
WALK_STEP int ember_node_search(__u64 stack_pointer)
{
	struct walk_state *state = this_walk();

	if (!state || !READ_USER(((struct node_walk *)state->own)->stack, stack_pointer))
		return 0;
	for (__u64 i = 0; i < NODE_SEARCHED_WORDS; i++)
		if (ember_node_try_word(i, stack_pointer + 8 * i))
			return 1;
	return 0;
}

/*
 * A separate function that copies only the fields the walk uses, to save BPF stack: Linux 6.1
 * leaves a walk four nested calls of 32 bytes each.
 */
WALK_STEP int ember_node_choose_layout(void)
{
	struct walk_state *state = this_walk();

	if (!state)
		return 0;
	struct v8_layout *layout = &((struct node_walk *)state->own)->layout;
	struct v8_layout all = v8_layout_of(state->layout.version);
	layout->version = all.version;
	layout->first_function_type = all.first_function_type;
	layout->function_types = all.function_types;
	layout->scope_type = all.scope_type;
	layout->function_shared = all.function_shared;
	layout->shared_scope = all.shared_scope;
	layout->shared_script = all.shared_script;
	return 0;
}

WALK_STEP int ember_node_finish(void)
{
	struct walk_state *state = this_walk();

	if (!state || !state->head.count)
		return 0;
	state->head.ending = SNAPSHOT_WHOLE;
	leave_names_to_collector(state);
	return 1;
}

WALK_STEP int ember_node_walk(void)
{
	struct walk_state *state = this_walk();

	if (!state)
		return 0;
	struct node_walk *walk = (void *)state->own;
	const __u64 *saved = (const __u64 *)bpf_task_pt_regs(bpf_get_current_task_btf());
	bpf_probe_read_kernel(&walk->word, 8, saved + SAVED_SP);
	bpf_probe_read_kernel(&walk->at, 8, saved + SAVED_IP);
	bpf_probe_read_kernel(&walk->frame_pointer, 8, saved + NODE_SAVED_FP);
	__u64 stack_pointer = walk->word;
	ember_node_choose_layout();
	walk->closure_map = walk->script = 0;
	state->age = process_age();

	if (walk->frame_pointer - stack_pointer >= NODE_LARGEST_FRAME)
		for (int i = 0; i < NODE_SEARCHES; i++)
			if (ember_node_search(stack_pointer + i * sizeof(walk->stack)))
				break;
				/*
				 * If the leaf has no frame, the first frame's code is at its return
				 * address: pass that too.
				 */
#ifdef NODE_SAVED_LINK
	bpf_probe_read_kernel(&walk->word, 8, saved + NODE_SAVED_LINK);
#else
	bpf_probe_read_user(&walk->word, 8, (void *)stack_pointer);
#endif
	if (ember_node_step(walk->word >> 32 && !(walk->word >> 48) ? walk->word : 0))
		for (int i = 0; i < NODE_STEPS && ember_node_steps();)
			i++;
	return ember_node_finish();
}

WALK_STEP int ember_node_describe(__u64 address)
{
	return 1;
}
