/* Splits 64-bit or 32-bit x86 code into instructions, with the operands that frames depend on. */
#pragma once

#include "binary/code/code.h"

#define X86_LONGEST 15
#define X86_NO_REGISTER 0xff
#define X86_EBX 3
#define X86_SP 4
#define X86_FP 5
#define X86_ESCAPED 0x100 /* Added to an opcode that follows 0x0f. */
#define X86_VECTOR 0x200 /* Stands for every opcode of the longer maps. */

/* Registers have their encoding's numbers here, not DWARF's. */
struct x86_instruction {
	uint64_t next; /* The address after it. */
	uint64_t target; /* Of a direct branch or call; or an operand's fixed address. */
	enum code_flow flow;
	uint16_t opcode;
	bool wide; /* Its operands are as large as an address. */
	uint8_t reg; /* The ModRM field, or the register in the opcode of a push or pop. */
	uint8_t direct; /* The other operand, if it is a register. */
	uint8_t base; /* The other operand, if it is memory at a register plus `displacement`. */
	int64_t displacement, immediate;
	/* The other operand in full, if it is memory. Its registers may be X86_NO_REGISTER. */
	struct {
		bool is_present, is_rip_relative;
		uint8_t base, index, scale;
	} memory;
};

bool x86_decode(const struct elf_file *file, uint64_t address, struct x86_instruction *ret);
bool x86_decode_bytes(struct cursor bytes, uint64_t address, bool is_32_bit,
                      struct x86_instruction *ret);
/* The two instructions with which 32-bit code loads its own address: mov (%esp), REGISTER; ret */
bool x86_is_address_thunk(const struct elf_file *file, uint64_t address);
/* Whether the bytes at `address` are those of the string literal. */
#define X86_CODE_IS(file, address, literal) \
	elf_file_holds(file, address, literal, sizeof(literal) - 1)
