/*
 * A program that takes stacks is loaded with the walks of the runtimes seen so far. When another
 * runtime appears, the collector loads a successor: the same program on the same maps, with more
 * walks. The first program stays attached and tail-calls it, so each event runs exactly one of the
 * two.
 */
#pragma once

#include "sample/bpf/walk_state.h"

/* One map for each program, since all programs in a PROG_ARRAY must be for the same hook. */
#define DEFINE_SUCCESSOR(program)                      \
	struct {                                       \
		__uint(type, BPF_MAP_TYPE_PROG_ARRAY); \
		__uint(max_entries, 1);                \
		__uint(key_size, sizeof(__u32));       \
		__uint(value_size, sizeof(__u32));     \
	} program##_successor SEC(".maps")

/* Put it before any side effect. It does not return if there is a successor. */
#define RUN_SUCCESSOR(program, context) \
	(void)(walk_choice.may_have_successor && bpf_tail_call(context, &program##_successor, 0))
