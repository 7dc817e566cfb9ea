/* The walk along the toy's frames. */
#pragma once

#include "runtime/walk.h"
#include "toy_layout.h"

/* Its only thread-local variable. */
#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#define TOY_TOP 16
#else
#define TOY_TOP (-8)
#endif

WALK_STEP int ember_toy_walk(void)
{
	struct walk_state *walk = this_walk();

	if (!walk)
		return 0;
	struct toy_frame *frame = (void *)&walk->own[0];
	struct toy_function *function = (void *)&walk->own[8];
	if (!READ_USER(frame->caller, walk->thread_pointer + TOY_TOP))
		return 0;
	for (int depth = 0; depth < 8 && frame->caller; depth++) {
		__u64 address = frame->caller;
		if (!READ_USER(*frame, address) || !READ_USER(*function, frame->function))
			return 1;
		add_token(walk, frame->function, function->serial, (__s32)frame->position);
		add_anchor(walk, address);
	}
	walk->head.ending = frame->caller ? SNAPSHOT_TOO_DEEP : SNAPSHOT_WHOLE;
	return 1;
}

#ifdef __bpf__
WALK_STEP int ember_toy_describe(__u64 address)
{
	struct walk_state *walk = this_walk();

	return walk && add_excerpt(walk, address, sizeof(struct toy_function));
}
#endif
