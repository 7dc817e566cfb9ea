/* The data that a range of code refers to, by which variables can be found in a stripped file. */
#pragma once

#include "binary/elf/elf_file.h"

#define MOST_REFERENCES 64

/* In the order of the code, each once. */
struct references {
	size_t count;
	uint64_t addresses[MOST_REFERENCES];
};

struct references references_find(const struct elf_file *file, struct elf_range code);
