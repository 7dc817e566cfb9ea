/* A thread's user side at the moment of a sample: all that the unwinder works from. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "model/address.h"

/* Registers go by their DWARF numbers, and the instruction pointer follows the last of them. */
#if defined(__x86_64__)
enum {
	REGISTER_FP = 6,
	REGISTER_SP = 7,
	REGISTER_IP = 16,
	REGISTER_COUNT = 17
};
#define UNWINDS_32_BIT true
#elif defined(__aarch64__)
enum {
	REGISTER_FP = 29,
	REGISTER_LR = 30,
	REGISTER_SP = 31,
	REGISTER_IP = 32,
	REGISTER_COUNT = 33
};
#define UNWINDS_32_BIT false
#else
#error "Ember supports x86-64 and arm64"
#endif

struct user_state {
	uint64_t registers[REGISTER_COUNT];
	bool is_32_bit; /* The registers are still in their 64-bit places. */
	bool in_system_call; /* The instruction pointer is just past the call, as a return address
	                        is. */

	/* The copy begins at the stack pointer, or lower where the red zone could be read. */
	struct proc_addr stack_start;
	const uint8_t *stack;
	size_t stack_size;
	/*
	 * At `gap_offset` in the copy, the address jumps by `gap_size`, which wraps around if the
	 * copy continues on a stack at a lower address.
	 */
	size_t gap_offset;
	uint64_t gap_size;

	/* The kernel's frame-pointer walk, from the instruction pointer up. May be empty. */
	const uint64_t *callchain;
	size_t callchain_length;
};
