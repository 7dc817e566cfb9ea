/*
 * The envelope of everything that is stored: a checksum, then columns of bytes. Each column is
 * compressed on its own, since similar values compress better and a reader can skip columns.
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

/* `seed` identifies the block or dictionary, so bytes under the wrong key fail the checksum. */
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

static inline int64_t unzigzag(uint64_t value)
{
	return (int64_t)(value >> 1 ^ -(value & 1));
}

static inline int64_t column_zigzag(struct cursor *in)
{
	return unzigzag(column_varint(in));
}

/*
 * A number over three neighbouring columns: its lowest byte, its second, and the rest. The bytes
 * differ in how well they compress, and reading them takes no branch that is hard to predict.
 */
static inline void column_put_split(struct buffer *out, uint64_t value)
{
	*buffer_extend(&out[0], 1) = value;
	*buffer_extend(&out[1], 1) = value >> 8;
	buffer_varint(&out[2], value >> 16);
}

static inline uint64_t column_split(struct cursor *in)
{
	uint64_t low = cursor_u8(&in[0]);
	uint64_t middle = cursor_u8(&in[1]);

	return column_varint(&in[2]) << 16 | middle << 8 | low;
}

/* The next `count` varints. Quick where all are single bytes, as they mostly are. */
void column_read_many(struct cursor *in, uint64_t *values, size_t count);
