#include "runtime/dotnet/il_offsets.h"

#include "base/memory.h"
#include "runtime/dotnet/pe_file.h"

#define DEBUG_INFO_SECTION 105
#define BLOCK_ENTRIES 16
#define FIRST_WITH_PACKED_BITS 10
#define MOST_BOUNDS 16384
#define PATCHPOINT_SIZE 32
#define PATCHPOINT_LOCALS 8
#define FIRST_WITH_LONGER_PATCHPOINT 10
#define SOURCE_BITS 2
/* The lowest stored values stand for the epilogue, the prologue, and code without a source. */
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

/* Each nibble holds three bits of the value, highest first. Its top bit says that more follow. */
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

/* The lowest clear bit tells how many more bytes follow. */
static uint32_t take_unsigned(struct bit_reader *in)
{
	uint32_t more = 0;

	while (more < 4 && take_bits(in, 1))
		more++;
	if (more < 4)
		return take_bits(in, 7 * (more + 1));
	skip_to_byte(in);
	return take_bits(in, 32);
}

static struct bit_reader moved(struct bit_reader in, int64_t bytes)
{
	return (struct bit_reader){in.vm, in.start + in.used / 8 + bytes};
}

/*
 * A sparse array lists its blocks, each of which is a binary tree. A node is followed by its left
 * child, and stores the distance to its right child. A leaf stores the index of its only entry.
 */
static bool find_entry(struct bit_reader *in, uint32_t index)
{
	uint32_t header = take_unsigned(in), width = 1 << MIN(header & 3, 2);
	struct bit_reader block = moved(*in, (int64_t)(index / BLOCK_ENTRIES) * width);

	if (index >= header >> 2)
		return false;
	*in = moved(*in, take_bits(&block, 8 * width));
	for (uint32_t bit = BLOCK_ENTRIES / 2; bit; bit /= 2) {
		struct bit_reader node = *in;
		uint32_t links = take_unsigned(in);
		if (!(links & (index & bit ? 2 : 1)))
			return links == index % BLOCK_ENTRIES << 2;
		if (index & bit)
			*in = moved(node, links >> 2);
	}
	return true;
}

static bool find_precompiled(struct bit_reader *in, const struct managed_code *code)
{
	struct pe_file file = pe_file_at(in->vm, code->base);

	in->start = pe_precompiled_section(&file, DEBUG_INFO_SECTION);
	if (!in->start || !find_entry(in, code->number))
		return false;
	/* Methods with the same record share it. */
	struct bit_reader entry = *in;
	uint32_t distance = take_unsigned(in);
	if (distance)
		*in = moved(entry, -(int64_t)distance);
	return true;
}

static void skip_jit_header(struct bit_reader *in, unsigned version)
{
	uint32_t flags = take_bits(in, 8);

	if (flags & HAS_PATCHPOINT && version >= FIRST_WITH_LONGER_PATCHPOINT)
		in->start += 8;
	if (flags & HAS_PATCHPOINT)
		in->start += PATCHPOINT_SIZE +
		             4 * (uint64_t)vm_u32(in->vm, in->start + 1 + PATCHPOINT_LOCALS);
	if (flags & HAS_INLINE_TREE)
		in->start += 4 + (uint64_t)vm_u32(in->vm, in->start + 1);
}

/* False if there is no table of bounds. */
static bool find_bounds(struct bit_reader *in, const struct managed_code *code, unsigned version)
{
	if (code->debug_info)
		skip_jit_header(in, version);
	else if (!find_precompiled(in, code))
		return false;
	uint32_t size = take_number(in);
	/* A profiler has rewritten the IL, so the offsets are not those of the symbols. */
	if (size == UINT32_MAX)
		return false;
	take_number(in); /* The size of the variables' table. */
	skip_to_byte(in);
	return size;
}

int64_t il_offset_at(struct vm_memory *vm, const struct managed_code *code, unsigned version,
                     uint64_t at)
{
	struct bit_reader in = {vm, code->debug_info};
	bool is_packed = version >= FIRST_WITH_PACKED_BITS;
	uint64_t native = code->start;
	int64_t found = 0;

	if (!find_bounds(&in, code, version))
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
		if (native > at)
			break;
		if (il >= SPECIAL_OFFSETS)
			found = il - SPECIAL_OFFSETS;
	}
	return vm->failed || count > MOST_BOUNDS ? -1 : found;
}
