#include "binary/code.h"

#if defined(__aarch64__)

#define MAX_FUNCTION_SIZE (16 * KIB)
#define MAX_PROLOGUE_SIZE 64
#define MAX_INSTRUCTIONS 256
#define MAX_STUB_SIZE 24

#define BRANCH_TO_X17 0xd61f0220
#define LOAD_SIGRETURN_NUMBER 0xd2801168
#define SYSTEM_CALL 0xd4000001

/* Zero, which is no instruction, where the file has none. */
static uint32_t instruction_at(const struct elf_file *file, uint64_t address)
{
	struct cursor bytes = elf_file_from(file, address & ~(uint64_t)3);

	return cursor_u32(&bytes);
}

static int64_t signed_field(uint32_t code, unsigned shift, unsigned width)
{
	return (int32_t)(code << (32 - shift - width)) >> (32 - width);
}

static bool is_call(uint32_t code)
{
	return (code & 0xfc000000) == 0x94000000 || (code & 0xfeff0000) == 0xd63f0000;
}

static bool is_jump(uint32_t code)
{
	return (code & 0xfc000000) == 0x14000000;
}

static bool is_return(uint32_t code)
{
	return (code & 0xffff0000) == 0xd65f0000;
}

/* BR, BRK and UDF. */
static bool is_dead_end(uint32_t code)
{
	return (code & 0xfeff0000) == 0xd61f0000 || (code & 0xffe0001f) == 0xd4200000 ||
	       code < 0x10000;
}

/* 0 for anything but B.cond, CBZ, CBNZ, TBZ and TBNZ. */
static int64_t branch_distance(uint32_t code)
{
	if ((code & 0xff000000) == 0x54000000 || (code & 0x7e000000) == 0x34000000)
		return 4 * signed_field(code, 5, 19);
	return (code & 0x7e000000) == 0x36000000 ? 4 * signed_field(code, 5, 14) : 0;
}

bool code_is_native(const struct elf_file *file)
{
	return file->header.e_machine == EM_AARCH64 && !elf_file_is_32_bit(file);
}

bool code_ends_call(const struct elf_file *file, struct elf_addr at)
{
	return at.v % 4 == 3 && is_call(instruction_at(file, at.v));
}

bool code_is_signal_return(const struct elf_file *file, struct elf_addr at)
{
	for (uint64_t back = 0; back <= 8; back += 4) {
		uint64_t start = at.v + 4 - back;

		if ((back > 0 || at.v % 4 == 3) &&
		    instruction_at(file, start) == LOAD_SIGRETURN_NUMBER &&
		    instruction_at(file, start + 4) == SYSTEM_CALL)
			return true;
	}
	return false;
}

/* Here glibc's own rules mark the start of a context. */
bool code_precedes_context_start(const struct elf_file *file, struct elf_addr at)
{
	return false;
}

bool code_starts_thread(const struct elf_file *file, struct elf_addr at)
{
	/* LDP x1, x0, [sp], #16; BLR x1 */
	return at.v % 4 == 3 && instruction_at(file, at.v - 4) == 0xa8c103e1 &&
	       instruction_at(file, at.v) == 0xd63f0020;
}

bool code_precedes_frame_pointer(const struct elf_file *file, struct elf_addr entry,
                                 struct elf_addr at)
{
	/* ADD or SUB x29, sp, #n */
	for (uint64_t address = entry.v; address - entry.v < MAX_PROLOGUE_SIZE; address += 4)
		if ((instruction_at(file, address) & 0xbfc003ff) == 0x910003fd)
			return at.v <= address;
	return at.v == entry.v;
}

bool code_function_covers(const struct elf_file *file, struct elf_addr entry, struct elf_addr at)
{
	uint64_t reached = entry.v; /* The furthest target of a branch so far. */

	if (at.v - entry.v > MAX_FUNCTION_SIZE)
		return false;
	for (uint64_t address = entry.v; address + 4 <= at.v; address += 4) {
		uint32_t code = instruction_at(file, address);

		reached = MAX(reached, address + branch_distance(code));
		if ((is_jump(code) || is_return(code) || is_dead_end(code)) && address >= reached)
			return false;
	}
	return true;
}

struct code_step code_step_at(const struct elf_file *file, struct elf_addr at)
{
	uint32_t code = instruction_at(file, at.v);
	struct code_step step = {FLOW_ONWARD, {at.v + 4}, {at.v + branch_distance(code)}};

	if (is_jump(code))
		return (struct code_step){
			FLOW_JUMP, step.next, {at.v + 4 * signed_field(code, 0, 26)}};
	if (code == BRANCH_TO_X17 && code_stub_slot(file, at, at, &step.target))
		step.flow = FLOW_JUMP_THROUGH_SLOT;
	else if (is_return(code))
		step.flow = FLOW_RETURN;
	else if (is_dead_end(code))
		step.flow = FLOW_UNKNOWN;
	else if (is_call(code))
		step.flow = FLOW_CALL;
	else if (branch_distance(code))
		step.flow = FLOW_BRANCH;
	return step;
}

/* Arithmetic into SP, or a load or store that writes its address back there. */
static bool changes_stack_pointer(uint32_t code)
{
	bool based_on_sp = (code >> 5 & 31) == 31;

	if ((code & 0x3f000000) == 0x11000000 || (code & 0x3fe00000) == 0x0b200000 ||
	    (code & 0x7f800000) == 0x12000000)
		return (code & 31) == 31;
	return based_on_sp &&
	       ((code & 0x3a800000) == 0x28800000 || (code & 0x3b200400) == 0x38000400);
}

/*
 * Follows one path to a return, through frames that are pushed and popped in one instruction.
 * That is all that PLT stubs, _init, _fini and the tail of clone have.
 */
bool code_infer_rule(const struct elf_file *file, struct elf_addr at, struct unwind_rule *ret)
{
	uint64_t address = (at.v + 1) & ~(uint64_t)3;
	bool link_is_live = !code_ends_call(file, at);
	int64_t pushed = 0, popped = 0;

	for (unsigned i = 0; i < MAX_INSTRUCTIONS; i++) {
		uint32_t code = instruction_at(file, address);

		if (is_return(code) || code == BRANCH_TO_X17) {
			*ret = unwind_rule_fixed_frame((int32_t)popped);
			ret->flags |= RULE_INFERRED;
			ret->lost = unwind_rule_frame_pointer().lost;
			return !pushed && (link_is_live || popped);
		}
		if ((code & 0xffc07fff) == 0xa9807bfd && !pushed && !popped && link_is_live) {
			pushed = -8 * signed_field(code, 15, 7); /* STP x29, x30, [sp, #-n]! */
		} else if ((code & 0xffc07fff) == 0xa8c07bfd && !popped) {
			popped =
				8 * signed_field(code, 15, 7) - pushed; /* LDP x29, x30, [sp], #n */
			if (pushed && popped)
				return false;
			pushed = 0;
		} else if (is_dead_end(code) || changes_stack_pointer(code) ||
		           (is_call(code) && popped)) {
			return false;
		} else if (is_call(code) && !pushed) {
			link_is_live = false;
		}
		address += is_jump(code) ? 4 * signed_field(code, 0, 26) : 4;
	}
	return false;
}

/* Every linker writes ADRP x16; LDR x17, [x16, #n]; and, up to three instructions later, BR x17. */
bool code_stub_slot(const struct elf_file *file, struct elf_addr table, struct elf_addr at,
                    struct elf_addr *ret)
{
	uint64_t end = at.v & ~(uint64_t)3;

	while (instruction_at(file, end) != BRANCH_TO_X17)
		if ((end += 4) > at.v + MAX_STUB_SIZE)
			return false;
	for (uint64_t address = end - 8; end - address < MAX_STUB_SIZE; address -= 4) {
		uint32_t page = instruction_at(file, address);
		uint32_t load = instruction_at(file, address + 4);

		if ((page & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
			continue;
		int64_t pages = signed_field(page, 5, 19) * 4 + (page >> 29 & 3);
		ret->v = (address & ~(uint64_t)0xfff) + pages * 4096 + (load >> 10 & 0xfff) * 8;
		return true;
	}
	return false;
}

#endif
