/*
 * The envelope of everything that is stored: a checksum, then columns of bytes. Each column is
 * compressed on its own, so that like stands beside like and a reader can skip what it needs not.
 */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

#define MAX_COLUMNS 16

enum packing {
	PACK_NUMBERS, /* Quick, and best for columns with few repeats. */
	PACK_TIGHT,
};

/* Zeroed, it is ready. For reading, it may be used again and keeps its memory meanwhile. */
struct columns {
	struct buffer bytes[MAX_COLUMNS];
	struct cursor in[MAX_COLUMNS];
	struct ZSTD_DCtx_s *context;
};

void columns_deinit(struct columns *columns);
#define AUTO_COLUMNS __attribute__((cleanup(columns_deinit)))

/* `seed` ties the checksum to the place where the bytes belong. */
void columns_pack(const struct columns *columns, size_t count, enum packing packing, uint64_t seed,
                  struct buffer *out);
/* Sets `in` for the columns whose bits are in `wanted`. False if the bytes are damaged. */
bool columns_unpack(struct columns *columns, struct cursor packed, uint64_t seed, uint32_t wanted);
bool columns_overrun(const struct columns *columns);

/* cursor_varint, with a short cut for the single bytes that most columns consist of. */
static inline uint64_t column_varint(struct cursor *in)
{
	if (in->left > 0 && *in->at < 0x80) {
		in->left--;
		return *in->at++;
	}
	return cursor_varint(in);
}

static inline int64_t column_zigzag(struct cursor *in)
{
	uint64_t value = column_varint(in);

	return (int64_t)(value >> 1 ^ -(value & 1));
}

/* A number over two neighbouring columns, since its low byte is noise and the rest is not. */
static inline void column_put_split(struct buffer *out, uint64_t value)
{
	*buffer_extend(&out[0], 1) = value;
	buffer_varint(&out[1], value >> 8);
}

static inline uint64_t column_split(struct cursor *in)
{
	uint64_t high = column_varint(&in[1]);

	return high << 8 | cursor_u8(&in[0]);
}
