/*
 * Source lines and inlined functions, from DWARF or from Go's table. This takes memory in
 * proportion to the debug data, and trusts libdw with all of it: run it in a confined child.
 */
#pragma once

#include "base/buffer.h"
#include "binary/elf/elf_file.h"

/*
 * For each of the sorted addresses, appends a varint count and that many places, outermost first.
 * A place is a function's name (empty for the first), a file, both NUL-ended, and a varint line.
 * `shared` is the file that .gnu_debugaltlink names, or NULL.
 */
void lines_describe(struct elf_file *file, struct elf_file *shared, const uint64_t *addresses,
                    size_t count, struct buffer *out);

bool lines_have_dwarf(const struct elf_file *file);
