/* Corrects the instruction pointer of a thread sampled while the kernel handles a uprobe. */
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
 * On x86 the trap leaves the IP past the breakpoint for a while, though the instruction has not
 * run. Probes are at entries and returns, where SP % 16 is 8; once a push has been emulated, it is
 * not. `code` is the bytes at IP - 1 and IP. Some linkers pad functions with 0xcc too, so an
 * aligned IP that is on a breakpoint is a probed entry, and is left alone.
 */
static __always_inline void undo_breakpoint(__u16 code, __u64 *registers)
{
#ifndef __TARGET_ARCH_arm64
	bool is_at_entry = code >> 8 == BREAKPOINT && registers[SAVED_IP] % 16 == 0;

	if ((__u8)code == BREAKPOINT && !is_at_entry && registers[SAVED_SP] % 16 == 8)
		registers[SAVED_IP]--;
#endif
}
