/* While a thread passes a uprobe, its saved instruction pointer is not where its frame says. */
#pragma once

#include "sample/bpf/task.h"

#define LONGEST_INSTRUCTION 16
#define BREAKPOINT 0xcc

/* The kernel steps over a copy of the probed instruction, in a page that has no unwind rules. */
static __always_inline void undo_step_out_of_line(struct uprobe_task *probing, __u64 *registers)
{
	__u64 copy = BPF_CORE_READ(probing, xol_vaddr);

	if (copy && registers[SAVED_IP] - copy < LONGEST_INSTRUCTION)
		registers[SAVED_IP] += BPF_CORE_READ(probing, vaddr) - copy;
}

/*
 * On x86 the trap leaves it past the breakpoint for a while, though the instruction has not run.
 * Entries and returns are probed, where the stack is 8 past alignment; once a push has been
 * emulated, it is not. `code` is the two bytes around it. Some linkers pad up to a function with
 * the same byte, which is then followed by the probe at that function's entry.
 */
static __always_inline void undo_breakpoint(__u16 code, __u64 *registers)
{
#ifndef __TARGET_ARCH_arm64
	bool is_at_entry = code >> 8 == BREAKPOINT && registers[SAVED_IP] % 16 == 0;

	if ((__u8)code == BREAKPOINT && !is_at_entry && registers[SAVED_SP] % 16 == 8)
		registers[SAVED_IP]--;
#endif
}
