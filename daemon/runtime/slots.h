/*
 * Some runtimes keep every frame on the native stack. Their tokens are made from the stack slots of
 * each unwound frame. A snapshot only adds what the slots pointed at, since that may move later.
 */
#pragma once

#include "process/space.h"
#include "runtime/snapshot.h"

#define EVIDENCE_WORDS 9
#define TOKENS_PER_FRAME 2

/* A frame in the runtime's own generated or built-in code. */
struct slot_frame {
	const struct raw_sample *sample;
	const struct snapshot *snapshot; /* With no tokens if the sample has none. */
	const struct space *space;
	const struct walk *walk;
	size_t depth;
	enum code_role role; /* ROLE_PLAIN for code that is in no file. */
};

struct slot_token {
	struct frame_token token;
	uint64_t evidence[EVIDENCE_WORDS]; /* Any data that `summarise` needs for its checks. */
};

/* It starts zeroed, which leaves the frame as it is. */
struct slot_tokens {
	bool replaces_frame; /* If false, the native frame stays, and the tokens are its callers. */
	bool yields_to_map; /* If a JIT map names the frame, the tokens are ignored. */
	size_t count;
	struct slot_token items[TOKENS_PER_FRAME]; /* Innermost first. */
};
