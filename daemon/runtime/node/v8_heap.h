/* V8's objects, read from a running process. Any of them may have moved, or be garbage by now. */
#pragma once

#include "base/buffer.h"
#include "runtime/memo.h"
#include "runtime/memory.h"
#include "runtime/node/v8_layout.h"

#define V8_NO_TYPE UINT16_MAX
#define V8_ARRAY_HEAD 16

/* The first word of a key in the memo. */
enum {
	MEMO_FUNCTION,
	MEMO_FIRST_SEEN,
	MEMO_SCRIPT_NAME,
	MEMO_FAILURE,
	MEMO_LINES,
	MEMO_WASM_MODULE,
	MEMO_WASM_NAME
};

struct v8_heap {
	const struct process_memory *memory;
	struct memo *memo;
	struct v8_layout layout;
	size_t *bytes_left; /* A budget for reads, so that a forged heap cannot tie up a worker. */
	bool is_uncacheable; /* The result is known to hold only for the current sample. */
};

bool v8_read(struct v8_heap *heap, uint64_t address, void *ret, size_t size);
uint64_t v8_word(struct v8_heap *heap, uint64_t address); /* 0 if it cannot be read. */

/* Reads an object's first words and gives its type. Follows a forwarding pointer, if any. */
uint16_t v8_object(struct v8_heap *heap, uint64_t *object, __u64 *words, size_t count);
uint16_t v8_type(struct v8_heap *heap, uint64_t object);

int64_t v8_array_length(struct v8_heap *heap, uint64_t array); /* -1 if it is not an array. */
/* An element of an array of words, or 0 past its end. The weak reference tag is cleared. */
uint64_t v8_element(struct v8_heap *heap, uint64_t array, int64_t index);
/* Replaces the buffer's contents with those of an array of bytes. */
bool v8_bytes(struct v8_heap *heap, uint64_t array, struct buffer *ret);

/* A string whose characters lie in one piece. */
struct v8_flat_string {
	uint64_t characters;
	uint32_t length;
	uint8_t width;
};

bool v8_flat_string(struct v8_heap *heap, uint64_t string, struct v8_flat_string *ret);
bool v8_characters(struct v8_heap *heap, const struct v8_flat_string *string, uint32_t first,
                   uint32_t count, uint16_t *ret);
/* Appends a string of any form as UTF-8, or as much as brings the buffer to about `limit`. */
bool v8_append_string(struct v8_heap *heap, uint64_t string, size_t limit, struct buffer *out);
bool v8_is_string(struct v8_heap *heap, uint64_t object);
