#include "runtime/dotnet/il_offsets.h"

#define FIRST_WITH_PACKED_BITS 10
#define MOST_BOUNDS 16384
#define PATCHPOINT_SIZE 32
#define PATCHPOINT_LOCALS 8
#define FIRST_WITH_LONGER_PATCHPOINT 10
#define SOURCE_BITS 2
/* Stored offsets begin with those of the epilogue, the prologue, and code without a source. */
#define SPECIAL_OFFSETS 3

enum {
	HAS_PATCHPOINT = 1,
	HAS_INLINE_TREE = 2
};

struct bit_reader {
	struct vm_memory *vm;
	uint64_t start, used;
};

/* The lowest bit comes first. */
static uint32_t take_bits(struct bit_reader *in, uint32_t count)
{
	uint64_t word = vm_u64(in->vm, in->start + in->used / 8) >> in->used % 8;

	in->used += count;
	return count > 32 ? 0 : word & ((UINT64_C(1) << count) - 1);
}

/* Three bits to a nibble, the highest first. The fourth says that more follow. */
static uint32_t take_number(struct bit_reader *in)
{
	uint32_t value = 0, nibble = 8;

	for (int i = 0; i < 11 && nibble & 8; i++) {
		nibble = take_bits(in, 4);
		value = value << 3 | (nibble & 7);
	}
	return value;
}

static void skip_to_byte(struct bit_reader *in)
{
	in->used += -in->used % 8;
}

/* To the table of bounds. False if there is none. */
static bool skip_header(struct bit_reader *in, unsigned version)
{
	uint32_t flags = take_bits(in, 8);

	if (flags & HAS_PATCHPOINT && version >= FIRST_WITH_LONGER_PATCHPOINT)
		in->start += 8;
	if (flags & HAS_PATCHPOINT)
		in->start += PATCHPOINT_SIZE +
		             4 * (uint64_t)vm_u32(in->vm, in->start + 1 + PATCHPOINT_LOCALS);
	if (flags & HAS_INLINE_TREE)
		in->start += 4 + (uint64_t)vm_u32(in->vm, in->start + 1);
	uint32_t size = take_number(in);
	/* A profiler has rewritten the IL, so the offsets are not those of the symbols. */
	if (size == UINT32_MAX)
		return false;
	take_number(in); /* The size of the variables' table. */
	skip_to_byte(in);
	return size;
}

int64_t il_offset_at(struct vm_memory *vm, uint64_t debug_info, unsigned version, uint32_t offset)
{
	struct bit_reader in = {vm, debug_info};
	bool is_packed = version >= FIRST_WITH_PACKED_BITS;
	uint64_t native = 0;
	int64_t found = 0;

	if (!debug_info || !skip_header(&in, version))
		return -1;
	uint32_t count = take_number(&in);
	uint32_t native_bits = is_packed ? take_number(&in) + 1 : 0;
	uint32_t il_bits = is_packed ? take_number(&in) + 1 : 0;
	if (is_packed)
		skip_to_byte(&in);
	for (uint32_t i = 0; i < count && i < MOST_BOUNDS && !vm->failed; i++) {
		in.used += is_packed ? SOURCE_BITS : 0;
		native += is_packed ? take_bits(&in, native_bits) : take_number(&in);
		uint32_t il = is_packed ? take_bits(&in, il_bits) : take_number(&in);
		if (!is_packed)
			take_number(&in); /* The kind of source. */
		if (native > offset)
			break;
		if (il >= SPECIAL_OFFSETS)
			found = il - SPECIAL_OFFSETS;
	}
	return vm->failed || count > MOST_BOUNDS ? -1 : found;
}
