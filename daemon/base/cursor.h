/*
 * All untrusted bytes are read through a cursor. A read past the end gives zeros and sets
 * `overrun`, which stays set and is inherited by slices, so one check covers many reads. Numbers
 * are little-endian.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
	const uint8_t *at;
	size_t left;
	bool overrun;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
	return (struct cursor){.at = bytes, .left = size};
}

/* Marks the input as bad, for a caller that has read an invalid value. */
static inline void cursor_fail(struct cursor *cursor)
{
	cursor->left = 0;
	cursor->overrun = true;
}

/* The next `size` bytes, or NULL if there are fewer. */
static inline const void *cursor_bytes(struct cursor *cursor, size_t size)
{
	const uint8_t *start = cursor->at;

	if (size > cursor->left) {
		cursor_fail(cursor);
		return NULL;
	}
	if (size > 0)
		cursor->at += size;
	cursor->left -= size;
	return start;
}

static inline struct cursor cursor_slice(struct cursor *cursor, size_t size)
{
	const uint8_t *start = cursor_bytes(cursor, size);

	return (struct cursor){start, cursor->overrun ? 0 : size, cursor->overrun};
}

static inline void cursor_copy(struct cursor *cursor, void *out, size_t size)
{
	const void *bytes = cursor_bytes(cursor, size);

	if (bytes)
		memcpy(out, bytes, size);
	else
		memset(out, 0, size);
}

#define DEFINE_CURSOR_READER(name, type)                    \
	static inline type name(struct cursor *cursor)      \
	{                                                   \
		type value;                                 \
		cursor_copy(cursor, &value, sizeof(value)); \
		return value;                               \
	}
DEFINE_CURSOR_READER(cursor_u8, uint8_t)
DEFINE_CURSOR_READER(cursor_u16, uint16_t)
DEFINE_CURSOR_READER(cursor_u32, uint32_t)
DEFINE_CURSOR_READER(cursor_u64, uint64_t)

static inline uint64_t cursor_varint(struct cursor *cursor)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint8_t byte = cursor_u8(cursor);
		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	cursor_fail(cursor);
	return 0;
}

/* As cursor_varint, but branchless for one to three bytes: for unpredictable lengths. */
static inline uint64_t cursor_mixed_varint(struct cursor *in)
{
	if (in->left < 3 || in->at[0] & in->at[1] & in->at[2] & 0x80)
		return cursor_varint(in);

	const uint8_t *bytes = in->at;
	uint32_t has_second = bytes[0] >> 7;
	uint32_t has_third = has_second & bytes[1] >> 7;
	in->at += 1 + has_second + has_third;
	in->left -= 1 + has_second + has_third;
	return (bytes[0] & 0x7fU) | ((bytes[1] & 0x7fU) << 7 & -has_second) |
	       ((uint32_t)bytes[2] << 14 & -has_third);
}

static inline int64_t cursor_zigzag(struct cursor *cursor)
{
	uint64_t value = cursor_varint(cursor);

	return (int64_t)(value >> 1 ^ -(value & 1));
}

/* A varint that must be less than `bound`, such as an index into a table. */
static inline uint64_t cursor_below(struct cursor *cursor, uint64_t bound)
{
	uint64_t value = cursor_varint(cursor);

	if (value < bound)
		return value;
	cursor_fail(cursor);
	return 0;
}

/* A NUL-ended string; "" if the NUL is missing. */
static inline const char *cursor_text(struct cursor *cursor)
{
	size_t length = cursor->left ? strnlen((const char *)cursor->at, cursor->left) : 0;
	const char *text = cursor_bytes(cursor, length + 1);

	return text ? text : "";
}
