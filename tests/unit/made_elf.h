/* An ELF file of this machine's kind around any bytes, for what no toolchain would write. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

struct made_section {
	const char *name;
	uint64_t address; /* Each is also a segment of its own, which can be run. */
	struct cursor bytes;
};

/* The last section ends the file. */
struct buffer made_elf(const struct made_section *sections, size_t count);
