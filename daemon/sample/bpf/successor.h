/*
 * A program that takes stacks is loaded with the walks of the runtimes seen so far. For a further
 * one, the collector loads its successor: the same program on the same maps, with more walks. The
 * first stays attached and jumps to that, so each event runs exactly one of the two.
 */
#pragma once

#include "sample/bpf/walk_state.h"

/* One for each program, since such a map holds programs of only one hook. */
#define DEFINE_SUCCESSOR(program)                      \
	struct {                                       \
		__uint(type, BPF_MAP_TYPE_PROG_ARRAY); \
		__uint(max_entries, 1);                \
		__uint(key_size, sizeof(__u32));       \
		__uint(value_size, sizeof(__u32));     \
	} program##_successor SEC(".maps")

/* It must come before any effect. It does not return if there is a successor. */
#define RUN_SUCCESSOR(program, context) \
	(void)(walk_choice.may_have_successor && bpf_tail_call(context, &program##_successor, 0))
