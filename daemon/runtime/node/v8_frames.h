/*
 * From a native frame to JavaScript frames. Each gives up to two tokens: one for the place in the
 * code, which stands for the functions that are inlined there, and one for the frame's function.
 */
#pragma once

#include "runtime/slots.h"

enum v8_token_kind {
	V8_TOKEN_FUNCTION,
	V8_TOKEN_CODE,
	V8_TOKEN_BUILTIN, /* In a stripped file. */
};

/* What the sample says of a frame. It is the evidence of each of its tokens. */
struct v8_evidence {
	int64_t time;
	uint64_t at; /* In generated code, or 0. */
	uint64_t caller; /* For a leaf without a frame: a likely address in its caller. */
	uint64_t closure; /* The frame's; in Wasm, its instance. */
	uint64_t bytecode;
	uint64_t callee; /* The closure in the register that calls pass it in. */
	uint64_t shared; /* This and the fingerprints are from the snapshot, or are 0. */
	uint32_t fingerprint, code_fingerprint;
	uint8_t kind;
	bool has_function; /* The slots look like those of a function. */
	bool is_leaf;
	bool is_interpreted;
	bool may_lack_frame; /* The stack has a return address where a frameless leaf would. */
};

void v8_read_slots(const struct slot_frame *frame, struct slot_tokens *ret);
bool v8_summarise(const struct token_source *source, const struct frame_token *token,
                  struct buffer *summary);
bool v8_name_frame(struct cursor summary, int32_t position, unsigned depth,
                   struct code_description *ret);
