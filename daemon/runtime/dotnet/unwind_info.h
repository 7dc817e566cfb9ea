/* .NET describes its frames on x86-64 as Windows does, by the instructions of each prologue. */
#pragma once

#include "model/unwind_rule.h"
#include "runtime/vm_memory.h"

/* Addresses count from the start of the code heap, or of the file. */
struct runtime_function {
	uint32_t start, end, unwind_info;
};

/* The index in a sorted table of the function that holds `offset`; or -1, with `ret` unchanged. */
int64_t runtime_function_find(struct vm_memory *vm, uint64_t table, uint32_t count, uint64_t offset,
                              struct runtime_function *ret);
struct unwind_rule runtime_function_rule(struct vm_memory *vm, uint64_t base,
                                         struct runtime_function function, uint64_t at,
                                         bool is_interrupted);
