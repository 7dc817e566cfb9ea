/* Sections that a linker or objcopy compressed, with zlib or zstd. */
#pragma once

#include "base/buffer.h"
#include "binary/elf/elf_file.h"

/*
 * A section's bytes, which are inflated into the empty `storage` if need be. Gives an overrun
 * cursor if they are damaged, or would take more than `limit` there.
 */
struct cursor section_contents(const struct elf_file *file, const struct elf_section *section,
                               size_t limit, struct buffer *storage);
