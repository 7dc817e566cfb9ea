/*
 * Finds the caller of code that has no rules by symbolic execution: whatever path leads to a return
 * also shows where the return address and the saved registers are.
 */
#pragma once

#include "binary/elf/elf_file.h"
#include "model/unwind_rule.h"

/* `start` is an instruction's first byte; `after_call` says that a call returns to it. */
bool x86_trace(const struct elf_file *file, uint64_t start, bool after_call,
               struct unwind_rule *ret);

/* The same, but only along paths without calls, so that it assumes nothing about callees. */
bool x86_trace_leaf(const struct elf_file *file, uint64_t start, struct unwind_rule *ret);

/* For code that never returns: runs it forward, from a function's entry to a call's end. */
bool x86_trace_opening(const struct elf_file *file, uint64_t entry, uint64_t end,
                       struct unwind_rule *ret);
