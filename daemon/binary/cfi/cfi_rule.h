/* Turns one row of DWARF call frame information into the unwinder's compact rule. */
#pragma once

#include "binary/cfi/cfi_row.h"
#include "model/unwind_rule.h"

struct unwind_rule cfi_rule(const struct cfi_entry *entry, const struct cfi_row *row,
                            struct elf_addr at);
