/* The instructions by which a call of a function can come back to its caller. */
#pragma once

#include "binary/binary.h"
#include "binary/cfi.h"

/*
 * Follows branches and tail calls from `entry`, also through the file's own PLT, but not jumps to
 * computed addresses or to other files. Returns how many it found; 0 if there are too many.
 */
size_t returns_find(const struct elf_file *file, struct cfi *cfi, struct elf_addr entry,
                    struct elf_addr ret[MAX_RETURNS]);
