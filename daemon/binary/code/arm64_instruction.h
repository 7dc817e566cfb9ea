/* Reads A64 instructions, and tells where they lead. */
#pragma once

#include "binary/elf/elf_file.h"

#define BRANCH_TO_X17 0xd61f0220

/* Gives 0, which is not a valid instruction, for an address that the file does not hold. */
static inline uint32_t instruction_at(const struct elf_file *file, uint64_t address)
{
	struct cursor bytes = elf_file_from(file, address & ~(uint64_t)3);

	return cursor_u32(&bytes);
}

static inline int64_t signed_field(uint32_t code, unsigned shift, unsigned width)
{
	return (int32_t)(code << (32 - shift - width)) >> (32 - width);
}

static inline bool is_call(uint32_t code)
{
	return (code & 0xfc000000) == 0x94000000 || (code & 0xfeff0000) == 0xd63f0000;
}

static inline bool is_jump(uint32_t code)
{
	return (code & 0xfc000000) == 0x14000000;
}

static inline bool is_return(uint32_t code)
{
	return (code & 0xffff0000) == 0xd65f0000;
}

/* BR, BRK and UDF. */
static inline bool is_dead_end(uint32_t code)
{
	return (code & 0xfeff0000) == 0xd61f0000 || (code & 0xffe0001f) == 0xd4200000 ||
	       code < 0x10000;
}

/* 0 for anything but B.cond, CBZ, CBNZ, TBZ and TBNZ. */
static inline int64_t branch_distance(uint32_t code)
{
	if ((code & 0xff000000) == 0x54000000 || (code & 0x7e000000) == 0x34000000)
		return 4 * signed_field(code, 5, 19);
	return (code & 0x7e000000) == 0x36000000 ? 4 * signed_field(code, 5, 14) : 0;
}
