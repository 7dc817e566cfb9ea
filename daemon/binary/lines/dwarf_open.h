/* Hands a file's debug sections to libdw, however they are compressed. */
#pragma once

#include <elfutils/libdw.h>

#include "binary/elf/elf_file.h"

/* NULL if it has none. Compressed sections move to the heap, where only libelf finds them. */
Dwarf *dwarf_open(struct elf_file *file);
