/* Where a call of a Go function begins and ends. */
#pragma once

#include "binary/go/go_table.h"
#include "model/uprobe.h"

/* Past the check of the stack, since a call whose stack has to grow passes its entry twice. */
struct elf_addr go_call_start(const struct elf_file *file, struct elf_addr entry);
void go_add_returns(const struct elf_file *file, const struct go_table *table,
                    struct elf_addr inside, struct function_exits *exits);
