/* What an instruction of generated code does to the stack. Each architecture has a file. */
#pragma once

#include "binary/code/code.h"
#include "runtime/hotspot/layout.h"

#define NO_REGISTER 0xff

#if defined(__x86_64__)
#define BYTECODE_REGISTER 13
#define CALL_PUSHES true
#else
#define BYTECODE_REGISTER 22
#define CALL_PUSHES false
#endif
#define RETURN_ADDRESS_BYTES (CALL_PUSHES ? 8 : 0)

enum frame_effect {
	EFFECT_NONE,
	EFFECT_SAVES_FP, /* On arm64, with the link register. */
	EFFECT_RESTORES_FP,
	EFFECT_SETS_FP, /* Sets FP from the stack pointer. */
	EFFECT_LEAVES, /* Sets the stack pointer from FP. On x86-64 it also pops FP. */
	EFFECT_LOSES_SP,
	EFFECT_RESTORES_SP, /* From the stack. */
	EFFECT_LOADS_SENDER, /* Loads the caller's SP from an interpreted frame into `written`. */
	EFFECT_LOADS_SP, /* Loads SP from the JVM's structure for the thread. */
};

/* Registers have their DWARF numbers. */
struct instruction {
	enum code_flow flow;
	uint64_t next, target;
	enum frame_effect effect;
	int32_t sp_change;
	/* Where a register is saved, restored from or set to, as an offset from SP before the
	 * instruction. */
	int32_t slot;
	uint8_t pushed, popped;
	/* The register that gets a copy of SP, or that EFFECT_LOADS_SENDER loads. */
	uint8_t written;
	uint8_t sp_source; /* With EFFECT_LOSES_SP: the register that it is copied from. */
};

/* FLOW_UNKNOWN for anything that is not understood. */
struct instruction instruction_read(struct vm_memory *vm, uint64_t address);
/* Whether a call could end just before this address. */
bool instruction_follows_call(struct vm_memory *vm, uint64_t address);
/* The register in which a caller passes its stack pointer to the interpreter, which moves SP. */
uint8_t sender_register(const struct hotspot_layout *layout);
