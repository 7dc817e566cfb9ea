/*
 * Finds the load bias of the interpreter's file in the dynamic loader's list. So the collector
 * describes each executable only once, and later processes are read from their first sample.
 */
#pragma once

#include "sample/bpf/walk_state.h"

#define AT_PHDR 3
#define AUXILIARY_PAIRS 12
#define DT_DEBUG 21
#define MOST_DYNAMIC_TAGS 96
#define LINK_MAP_STEPS 16 /* Two nested loops of this many. */

struct bias_search {
	__u64 dynamic, next;
	struct {
		__u64 tag, value;
	} pair;
	struct {
		__u64 bias, name, dynamic, next;
	} file;
} __attribute__((may_alias));

/* Moves to the next loaded file. 0 at the end, or at the one that is sought. */
__noinline int ember_next_file(void)
{
	struct walk_state *walk = this_walk();

	if (!walk)
		return 0;
	struct bias_search *search = (void *)walk->own;
	if (bpf_probe_read_user(&search->file, sizeof(search->file), (void *)search->next))
		return 0;
	search->next = search->file.next;
	if (search->file.dynamic - search->file.bias != walk->layout.dynamic)
		return 1;
	walk->head.bias = search->file.bias;
	return 0;
}

__noinline int ember_next_files(void)
{
	for (int i = 0; i < LINK_MAP_STEPS; i++)
		if (!ember_next_file())
			return 0;
	return 1;
}

/* 0 once the search of the executable's dynamic section has ended. */
__noinline int ember_next_tag(void)
{
	struct walk_state *walk = this_walk();

	if (!walk)
		return 0;
	struct bias_search *search = (void *)walk->own;
	bpf_probe_read_user(&search->pair, sizeof(search->pair), (void *)search->dynamic);
	search->dynamic += sizeof(search->pair);
	if (search->pair.tag != DT_DEBUG)
		return search->pair.tag != 0;
	bpf_probe_read_user(&search->next, sizeof(search->next), (void *)search->pair.value + 8);
	return 0;
}

__noinline int ember_search_bias(void)
{
	struct walk_state *walk = this_walk();

	if (!walk)
		return 0;
	struct bias_search *search = (void *)walk->own;
	__u64 *pairs = walk->copy.words;
	bpf_core_read(pairs, AUXILIARY_PAIRS * 16, &bpf_get_current_task_btf()->mm->saved_auxv);
	search->next = 0;
	search->dynamic = walk->layout.headers_to_dynamic;
	for (int i = 0; i < AUXILIARY_PAIRS; i++)
		search->dynamic += is_below(pairs[2 * i] ^ AT_PHDR, 1) * pairs[2 * i + 1];
	for (int i = 0; i < MOST_DYNAMIC_TAGS && ember_next_tag();)
		i++;
	for (int i = 0; i < LINK_MAP_STEPS && ember_next_files();)
		i++;
	return 0;
}

static __always_inline __u64 notes_check(const struct walk_state *walk, __u64 bias, __u64 hint)
{
	return mix(mix(mix(walk->process, walk->layout.number), bias), hint);
}

/* Sets the walk's bias and hint from the per-process cache. On a miss, searches for the bias. */
static __always_inline void recall_process(struct control *control, struct walk_state *walk)
{
	struct process_notes *notes = &control->processes[walk->process % PROCESS_SLOTS];

	walk->head.bias = notes->bias;
	walk->hint = notes->hint;
	if (notes->check == notes_check(walk, walk->head.bias, walk->hint))
		return;
	walk->hint = 0;
	walk->head.bias = walk->layout.dynamic ? UNKNOWN_BIAS : 0;
	if (walk->layout.headers_to_dynamic)
		ember_search_bias();
}

static __always_inline void remember_process(struct control *control, struct walk_state *walk)
{
	struct process_notes *notes = &control->processes[walk->process % PROCESS_SLOTS];
	__u64 check = notes_check(walk, walk->head.bias, walk->hint);

	if (walk->head.bias != UNKNOWN_BIAS && notes->check != check)
		*notes = (struct process_notes){check, walk->head.bias, walk->hint};
}
