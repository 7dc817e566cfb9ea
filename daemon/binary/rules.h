/* The unwind rule for an address, from the best source that the file has for it. */
#pragma once

#include "binary/cfi/cfi.h"
#include "binary/go/go_table.h"

struct unwind_rule rules_find(const struct elf_file *file, struct cfi *cfi,
                              const struct go_table *go, struct elf_addr at);
/* A rule that holds for a range, found without reading code. False if rules_find() is needed. */
bool rules_find_range(const struct elf_file *file, struct cfi *cfi, const struct go_table *go,
                      struct elf_addr at, struct unwind_rule *ret, struct elf_range *ret_range);
