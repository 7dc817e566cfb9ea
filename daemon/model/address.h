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

/* Shrinks `range` so that it does not cross `boundary`, keeping the side that holds `at`. */
static inline void elf_range_cut(struct elf_range *range, struct elf_addr at, uint64_t boundary)
{
	if (boundary <= at.v && boundary > range->start)
		range->start = boundary;
	else if (boundary > at.v && boundary < range->end)
		range->end = boundary;
}
