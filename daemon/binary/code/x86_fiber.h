/* The assembly that starts and switches fibers, which has no unwind data. */
#pragma once

#include "binary/code/x86_instruction.h"

/* Whether a new fiber's first function returns to `address`. */
bool x86_is_fiber_base(const struct elf_file *file, uint64_t address);

/* Whether the instruction at `address` is the one in which Boost.Context changes stacks. */
bool x86_switches_fiber(const struct elf_file *file, uint64_t address);

enum fiber_jump {
	FIBER_JUMP_NONE,
	FIBER_JUMP_RETURNS, /* To the place where the other fiber called the switch. */
	FIBER_JUMP_CALLS, /* A tail call on the other fiber's stack. */
};

/* What the instruction at `address` does, if it is the jump that ends such a switch. */
enum fiber_jump x86_fiber_jump(const struct elf_file *file, uint64_t address,
                               const struct x86_instruction *code);
