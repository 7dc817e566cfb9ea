/*
 * libdw allocates a row as wide as the highest register that an entry names, up to 2 GB, and a copy
 * for each state that it remembers. So entries are read here before it is let at them.
 */
#pragma once

#include "binary/elf_file.h"

/* The function's entry at `offset` in `frames`, which are laid out like .eh_frame. */
bool cfi_entry_is_modest(const struct elf_file *file, struct cursor frames, uint64_t offset);
bool cfi_section_is_modest(const struct elf_file *file, struct cursor frames, bool is_eh_frame);
