/* Where an indirect jump takes its target from. This also compiles for BPF. */
#pragma once

#include <linux/types.h>

/* Two special register numbers. All others are as in the instruction's encoding. */
#define OPERAND_IP 32 /* The address of the jump itself. */
#define OPERAND_NONE 0xff

/* base + index * scale + displacement, or the word at that address. */
struct jump_operand {
	__s32 displacement;
	__u8 base, index, scale;
	__u8 is_in_memory;
};
