/*
 * A file's DWARF call frame information says, for each address, where the caller's registers are.
 * It is read from .eh_frame, and from .debug_frame for what that leaves out.
 */
#pragma once

#include "binary/elf/elf_file.h"
#include "model/unwind_rule.h"

struct cfi;

struct cfi *cfi_create(const struct elf_file *file); /* Borrows `file`. */
void cfi_destroy(struct cfi *cfi); /* NULL is fine. */

/* False if nothing covers the address. */
bool cfi_find_rule(struct cfi *cfi, struct elf_addr at, struct unwind_rule *ret);
/* Also gives the rule's range. Only for .eh_frame rows whose CFA is a register plus an offset. */
bool cfi_find_plain_row(struct cfi *cfi, struct elf_addr at, struct unwind_rule *ret,
                        struct elf_range *ret_range);
bool cfi_function_range(struct cfi *cfi, struct elf_addr at, struct elf_range *ret);
bool cfi_function_start(struct cfi *cfi, struct elf_addr at, struct elf_addr *ret);

size_t cfi_memory(const struct cfi *cfi);
