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
