/* Turns one row of DWARF call frame information into the unwinder's compact rule. */
#pragma once

#include <elfutils/libdw.h>

#include "base/unwind_rule.h"

struct unwind_rule cfi_rule(Dwarf_Frame *row, struct elf_addr at, bool is_32_bit);
