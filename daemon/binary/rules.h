/* The unwind rule for an address, from the best source that the file has for it. */
#pragma once

#include "binary/cfi.h"
#include "binary/go_table.h"

struct unwind_rule rules_find(const struct elf_file *file, struct cfi *cfi,
                              const struct go_table *go, struct elf_addr at);
