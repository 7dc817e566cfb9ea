/* Unwind rules for Go, which follow from frame sizes and from how its runtime switches stacks. */
#pragma once

#include "binary/go/go_table.h"

struct unwind_rule go_rule(const struct elf_file *file, const struct go_function *function,
                           struct elf_addr at);
