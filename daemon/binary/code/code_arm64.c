#include "binary/code/code.h"

#include "binary/code/arm64_instruction.h"
#include "binary/code/arm64_trace.h"

#if defined(__aarch64__)

#define MAX_FUNCTION_SIZE (16 * KIB)
#define MAX_PROLOGUE_SIZE 64
#define MAX_STUB_SIZE 24

#define LOAD_SIGRETURN_NUMBER 0xd2801168
#define SYSTEM_CALL 0xd4000001

/* BTI C, or the NOP that stands in for it. */
static bool is_landing_pad(uint32_t code)
{
	return code == 0xd503245f || code == 0xd503201f;
}

/* ADD or SUB x29, sp, #n */
static bool sets_frame_pointer(uint32_t code)
{
	return (code & 0xbfc003ff) == 0x910003fd;
}

bool code_is_native(const struct elf_file *file)
{
	return file->header.e_machine == EM_AARCH64 && !elf_file_is_32_bit(file);
}

bool code_ends_call(const struct elf_file *file, struct elf_addr at)
{
	return at.v % 4 == 3 && is_call(instruction_at(file, at.v));
}

bool code_is_signal_return(const struct elf_file *file, struct elf_addr at, int32_t *ret_offset)
{
	*ret_offset = 0;
	for (uint64_t back = 0; back <= 8; back += 4) {
		uint64_t start = at.v + 4 - back;

		if ((back > 0 || at.v % 4 == 3) &&
		    instruction_at(file, start) == LOAD_SIGRETURN_NUMBER &&
		    instruction_at(file, start + 4) == SYSTEM_CALL)
			return true;
	}
	return false;
}

/* Boost.Context: ADR x1, exit; STR x1, [x0, #n]; RET; and at `exit`, MOV x0, #0; BL _exit */
static bool is_planted_exit(const struct elf_file *file, uint64_t address)
{
	return instruction_at(file, address - 12) == 0x10000061 &&
	       is_return(instruction_at(file, address - 4)) &&
	       instruction_at(file, address) == 0xd2800000 &&
	       is_call(instruction_at(file, address + 4));
}

bool code_precedes_context_start(const struct elf_file *file, struct elf_addr at)
{
	uint64_t start = at.v + 1 + (is_landing_pad(instruction_at(file, at.v + 1)) ? 4 : 0);

	if (at.v % 4 != 3 || code_ends_call(file, at))
		return false;
	if (is_planted_exit(file, at.v + 1))
		return true;
	/* MOV x0, x19; CBNZ x0, setcontext; B exit */
	return instruction_at(file, start) == 0xaa1303e0 &&
	       (instruction_at(file, start + 4) & 0xff00001f) == 0xb5000000 &&
	       is_jump(instruction_at(file, start + 8));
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
	for (uint64_t address = entry.v; address - entry.v < MAX_PROLOGUE_SIZE; address += 4)
		if (sets_frame_pointer(instruction_at(file, address)))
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
	if (code >> 26 == 0x25) /* BL */
		step.target.v = at.v + 4 * signed_field(code, 0, 26);
	step.operand = (struct jump_operand){0, code >> 5 & 31, OPERAND_NONE};
	if ((code & 0x9f000000) == 0x10000000) /* ADR */
		step.data.v = at.v + 4 * signed_field(code, 5, 19) + (code >> 29 & 3);
	if (code == BRANCH_TO_X17 && code_stub_slot(file, at, at, &step.target))
		step.flow = FLOW_JUMP_THROUGH_SLOT;
	else if ((code & 0xfeff0000) == 0xd61f0000) /* BR */
		step.flow = FLOW_COMPUTED_JUMP;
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

bool code_resumes_after_call(const struct elf_file *file, struct elf_addr at)
{
	return arm64_trace(file, at.v + 1, true, &(struct unwind_rule){0});
}

bool code_infer_rule(const struct elf_file *file, struct elf_addr at, struct unwind_rule *ret)
{
	return arm64_trace(file, (at.v + 1) & ~(uint64_t)3, code_ends_call(file, at), ret);
}

/* arm64 rules base the CFA on SP even if FP is kept, so only the code shows a frame record. */
static bool has_frame_record(const struct elf_file *file, struct cfi *cfi, struct elf_addr at,
                             const struct unwind_rule *rule)
{
	struct elf_addr entry;

	if (rule->flags || rule->cfa_register != REGISTER_SP || !unwind_rule_saves_record(rule) ||
	    !cfi_function_start(cfi, at, &entry))
		return false;
	for (uint64_t address = entry.v; address < MIN(at.v, entry.v + MAX_FUNCTION_SIZE);
	     address += 4)
		if (sets_frame_pointer(instruction_at(file, address)))
			return true;
	return false;
}

/* glibc's _start ends, after its last call, in a landing pad and a jump to main. */
static bool wraps_main(const struct elf_file *file, struct elf_addr at)
{
	uint64_t pad = at.v - (is_jump(instruction_at(file, at.v)) ? 4 : 0);

	return at.v % 4 == 0 && is_call(instruction_at(file, pad - 4)) &&
	       is_landing_pad(instruction_at(file, pad)) && is_jump(instruction_at(file, pad + 4));
}

bool code_amend_rule(const struct elf_file *file, struct cfi *cfi, struct elf_addr at,
                     struct unwind_rule *rule)
{
	/* glibc's assembly starts its CFI after the landing pad, so use the rule from there. */
	if (at.v % 4 == 0 && is_landing_pad(instruction_at(file, at.v)))
		cfi_find_rule(cfi, (struct elf_addr){at.v + 4}, rule);
	if (rule->kind == UNWIND_ROOT && wraps_main(file, at))
		*rule = unwind_rule_fixed_frame(0);
	/* The CFI of glibc's lazy binding omits the PLT's push, and so misplaces the caller. */
	if (rule->cfa_register == REGISTER_SP && rule->saved & 1 << SLOT_RETURN &&
	    unwind_rule_place(rule, SLOT_RETURN) >= 0)
		return false;
	if (has_frame_record(file, cfi, at, rule))
		rule->flags |= RULE_FRAME_RECORD;
	return true;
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
