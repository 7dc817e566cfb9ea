/* The functions that one function calls or jumps to, for finding them in a stripped file. */
#pragma once

#include "binary/cfi/cfi.h"

/* Each is 0 if there is none. */
struct callees {
	struct elf_addr cold_part; /* What the compiler has split off. */
	struct elf_addr tail_called; /* The target of its first tail call. */
	struct elf_addr largest;
	struct elf_addr computed_jump; /* Not a callee: the address of its first computed jump. */
};

struct callees callees_find(const struct elf_file *file, struct cfi *cfi, struct elf_addr function);
