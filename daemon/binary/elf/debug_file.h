/* Files that hold what was stripped from a binary. Use them only inside GUARD_MAPPINGS. */
#pragma once

#include "binary/binary.h"
#include "binary/elf/elf_file.h"

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

/*
 * The separate debug file, by build id or .gnu_debuglink. -ENOENT if there is none, and -ESTALE if
 * there are only those of other builds.
 */
int debug_file_find(const struct elf_file *binary, const struct debug_search *search,
                    struct elf_file **ret);

/* The small symbol file that some distributions pack into .gnu_debugdata. 0 or -errno. */
int debug_file_unpack(const struct elf_file *binary, struct elf_file **ret);
