/*
 * Takes the running thread's snapshot, with the walk of whichever runtime its executable runs. The
 * functions that are not static are verified once each, however often a loop calls them.
 */
#pragma once

#include "sample/bpf/load_bias.h"
#include "sample/bpf/successor.h"

#define DESCRIBE_STEPS 32 /* Two nested loops of this many reach MAX_TOKENS. */

#define WALK_IF_ITS_OWN(name)                                                       \
	if (walk_choice.loaded & 1U << RUNTIME_##name && runtime == RUNTIME_##name) \
		return ember_##name##_walk();
#define DESCRIBE_IF_ITS_OWN(name)                                                   \
	if (walk_choice.loaded & 1U << RUNTIME_##name && runtime == RUNTIME_##name) \
		return ember_##name##_describe(address);

/* The loader redirects calls to a walk that it leaves out to this stub, which never runs. */
__noinline int ember_no_walk(void)
{
	return 0;
}

/* False if the thread is in no frame of the runtime, or if its walk has yet to be loaded. */
static __always_inline bool walk_frames(struct walk_state *walk)
{
	__u8 runtime = walk->head.runtime;

	RUNTIMES(RUNTIME_LEFT_OUT, WALK_IF_ITS_OWN)
	walk->head.ending = SNAPSHOT_REFUSED;
	return walk_choice.refused >> runtime % 32 & 1;
}

static __always_inline bool copy_names(__u8 runtime, __u64 address)
{
	RUNTIMES(RUNTIME_LEFT_OUT, DESCRIBE_IF_ITS_OWN)
	return false;
}

/* Copies the names of the next token's function, unless they were sent before. 0 at the end. */
__noinline int ember_describe_token(void)
{
	struct walk_state *walk = this_walk();
	struct control *control = only_entry(&control_map);

	if (!walk || !control || walk->described >= walk->head.count)
		return 0;
	struct frame_token *token = snapshot_body_at(walk, walk->described++ * sizeof(*token));
	__u64 key = mix(mix(walk->process, token->address), token->fingerprint);
	__u32 *sent = &control->names_sent[key % NAME_SLOTS];
	if (token->position == TOKEN_ANCHOR || *sent == key >> 32)
		return 1;
	*sent = key >> 32;
	if (!copy_names(walk->head.runtime, token->address))
		walk->is_short_of_room = true;
	return 1;
}

__noinline int ember_describe_tokens(void)
{
	for (int i = 0; i < DESCRIBE_STEPS; i++)
		if (!ember_describe_token())
			return 0;
	return 1;
}

/* Gives the snapshot's size. One of ember_drop_snapshot and copy_snapshot must follow. */
__noinline int ember_take_snapshot(__u32 program, __u64 thread_pointer, __u64 process)
{
	struct control *control = only_entry(&control_map);

	if (!control)
		return 0;
	struct interpreter_layout *layout =
		layout_numbered(control, layout_number_for(control, program));
	if (!layout)
		return 0;
	struct walk_state *walk = this_walk();
	if (!walk || walk->is_busy)
		return 0;
	walk->is_busy = true;
	bpf_probe_read_kernel(&walk->layout, sizeof(*layout), layout);
	begin_snapshot(walk);
	walk->process = process;
	walk->thread_pointer = thread_pointer;
	walk->labels_size = walk->described = walk->is_short_of_room = 0;
	recall_process(control, walk);
	bool has_frames = walk_frames(walk);
	remember_process(control, walk);
	if (!has_frames) {
		walk->is_busy = false;
		return 0;
	}
	for (int i = 0; i < DESCRIBE_STEPS && ember_describe_tokens();)
		i++;
	return walk->head.size;
}

__noinline int ember_drop_snapshot(__u64 size)
{
	struct walk_state *walk = this_walk();

	if (walk && size)
		walk->is_busy = false;
	return 0;
}

/* The room that a record needs for stack and snapshot. Branchless, to spare the verifier. */
static __always_inline __u64 room_with_snapshot(__u64 stack_size, __u64 snapshot_size)
{
	__u64 area =
		SNAPSHOT_AREA + is_below(stack_size, SNAPSHOT_AREA) * (stack_size - SNAPSHOT_AREA);
	__u64 both = stack_size + is_below(0, snapshot_size) * area;

	return both + is_below(both, 2 * snapshot_size) * (2 * snapshot_size - both);
}

/* True if the collector should read some names itself, while the process still has them. */
static __always_inline bool copy_snapshot(struct sample_record *record, __u64 capacity)
{
	struct walk_state *walk = this_walk();
	__u64 area = snapshot_area(capacity);

	if (!walk)
		return false;
	__u64 size = walk->head.size;
	bool is_short_of_room = walk->is_short_of_room;
	barrier_var(size);
	if (size <= area)
		record->has_snapshot = bpf_probe_read_kernel(record->stack + (capacity - area),
		                                             size, &walk->head) == 0;
	record->labels_size = walk->labels_size;
	walk->is_busy = false;
	return is_short_of_room;
}
