/* Each address space is a type, so that a forgotten load bias does not compile. */
#pragma once

#include <stdint.h>

/* As the sampled process sees it. */
struct proc_addr {
	uint64_t v;
};

/* From the start of the mapped file. */
struct file_offset {
	uint64_t v;
};

/* As the file's symbol tables and debug data state it. */
struct elf_addr {
	uint64_t v;
};

struct elf_range {
	uint64_t start, end;
};

/* Cuts off the side of `boundary` that `at` is not on. */
static inline void elf_range_cut(struct elf_range *range, struct elf_addr at, uint64_t boundary)
{
	if (boundary <= at.v && boundary > range->start)
		range->start = boundary;
	else if (boundary > at.v && boundary < range->end)
		range->end = boundary;
}
