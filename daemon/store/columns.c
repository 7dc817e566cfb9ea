#include "store/columns.h"

#include <xxhash.h>
#include <zstd.h>

#include "base/library_cleanup.h"
#include "base/memory.h"

#define MAX_COLUMN_SIZE (256 * MIB)
#define MIN_COMPRESSED_SIZE 24

void columns_deinit(struct columns *columns)
{
	for (size_t i = 0; i < MAX_COLUMNS; i++)
		buffer_deinit(&columns->bytes[i]);
	ZSTD_freeDCtx(columns->context);
}

static ZSTD_CCtx *create_context(enum packing packing)
{
	ZSTD_CCtx *context = ZSTD_createCCtx();

	if (packing == PACK_NUMBERS) {
		ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, 1);
		ZSTD_CCtx_setParameter(context, ZSTD_c_minMatch, 7);
		return context;
	}
	/* The tables are held to about 1 MB, where this level would take ten times that. */
	ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, 9);
	ZSTD_CCtx_setParameter(context, ZSTD_c_hashLog, 17);
	ZSTD_CCtx_setParameter(context, ZSTD_c_chainLog, 16);
	return context;
}

/* A column that does not shrink is stored raw. The reader sees that from the two equal sizes. */
static void pack_column(ZSTD_CCtx *context, const struct buffer *column, struct buffer *out)
{
	AUTO_FREE uint8_t *packed = NULL;
	size_t size = column->size;

	if (column->size >= MIN_COMPRESSED_SIZE) {
		size_t bound = ZSTD_compressBound(column->size);
		packed = reallocate(NULL, bound, 1);
		size = ZSTD_compress2(context, packed, bound, column->data, column->size);
		if (ZSTD_isError(size) || size > column->size)
			size = column->size;
	}
	buffer_varint(out, column->size);
	buffer_varint(out, size);
	buffer_append(out, size < column->size ? packed : column->data, size);
}

void columns_pack(const struct columns *columns, size_t count, enum packing packing, uint64_t seed,
                  struct buffer *out)
{
	AUTO(ZSTD_freeCCtx) ZSTD_CCtx *context = create_context(packing);
	uint64_t checksum = 0;

	out->size = 0;
	buffer_append(out, &checksum, sizeof(checksum));
	for (size_t i = 0; i < count; i++)
		pack_column(context, &columns->bytes[i], out);
	checksum = XXH64(out->data + sizeof(checksum), out->size - sizeof(checksum), seed);
	memcpy(out->data, &checksum, sizeof(checksum));
}

static bool unpack_column(struct columns *columns, size_t index, struct cursor stored, size_t size)
{
	struct buffer *bytes = &columns->bytes[index];

	if (stored.left == size) {
		columns->in[index] = stored;
		return true;
	}
	if (!columns->context)
		columns->context = ZSTD_createDCtx();
	bytes->size = 0;
	columns->in[index] = cursor_over(buffer_extend(bytes, size), size);
	return ZSTD_decompressDCtx(columns->context, bytes->data, size, stored.at, stored.left) ==
	       size;
}

bool columns_unpack(struct columns *columns, struct cursor packed, uint64_t seed, uint32_t wanted)
{
	uint64_t checksum = cursor_u64(&packed);

	memset(columns->in, 0, sizeof(columns->in));
	if (packed.overrun || checksum != XXH64(packed.at, packed.left, seed))
		return false;
	for (size_t i = 0; i < MAX_COLUMNS && packed.left > 0; i++) {
		size_t size = cursor_below(&packed, MAX_COLUMN_SIZE);
		struct cursor stored = cursor_slice(&packed, cursor_below(&packed, size + 1));
		if (packed.overrun || (wanted >> i & 1 && !unpack_column(columns, i, stored, size)))
			return false;
	}
	return true;
}

bool columns_overrun(const struct columns *columns)
{
	for (size_t i = 0; i < MAX_COLUMNS; i++)
		if (columns->in[i].overrun)
			return true;
	return false;
}

static bool are_single_bytes(const uint8_t *bytes, size_t count)
{
	uint64_t all = 0;
	size_t at = 0;

	for (uint64_t word; at + sizeof(word) <= count; at += sizeof(word)) {
		memcpy(&word, bytes + at, sizeof(word));
		all |= word;
	}
	for (; at < count; at++)
		all |= bytes[at];
	return !(all & UINT64_C(0x8080808080808080));
}

void column_read_many(struct cursor *in, uint64_t *values, size_t count)
{
	if (in->left >= count && are_single_bytes(in->at, count)) {
		const uint8_t *bytes = cursor_bytes(in, count);
		for (size_t i = 0; i < count; i++)
			values[i] = bytes[i];
		return;
	}
	struct cursor copy = *in;
	for (size_t i = 0; i < count; i++)
		values[i] = column_varint(&copy);
	*in = copy;
}
