#include <assert.h>

#include "binary/code/code.h"
#include "binary/code/x86_fiber.h"
#include "binary/code/x86_trace.h"

#if defined(__x86_64__)

#define MAX_FUNCTION_SIZE (16 * KIB)
#define MAX_PROLOGUE_SIZE 64
#define MAX_OPENING_SIZE 256
#define STUB_ALIGNMENT 16
#define PUSH_FRAME_POINTER "\x55"

bool code_is_native(const struct elf_file *file)
{
	return file->header.e_machine == EM_X86_64 && !elf_file_is_32_bit(file);
}

static bool is_code(const struct elf_file *file, uint64_t address)
{
	const GElf_Phdr *segment = elf_file_segment_at(file, address);

	return segment && segment->p_flags & PF_X;
}

bool code_ends_call(const struct elf_file *file, struct elf_addr at)
{
	struct x86_instruction code;

	for (unsigned length = 2; length <= 7; length++)
		if (x86_decode(file, at.v + 1 - length, &code) && code.flow == FLOW_CALL &&
		    code.next == at.v + 1 && (code.opcode == 0xff || is_code(file, code.target)))
			return true;
	return false;
}

/* The frame here is the sigcontext, whose place depends on whether the handler took a siginfo. */
static bool is_i386_signal_return(const struct elf_file *file, uint64_t at, int32_t *ret_offset)
{
	/* A thread that is in the system call has its instruction pointer just past the end. */
	for (uint64_t start = at + 1; start != at - 9; start--) {
		/* mov $173, %eax; int $0x80 */
		bool has_info =
			start + 7 >= at && X86_CODE_IS(file, start, "\xb8\xad\0\0\0\xcd\x80");

		/* pop %eax; mov $119, %eax; int $0x80 */
		if (has_info || X86_CODE_IS(file, start, "\x58\xb8\x77\0\0\0\xcd\x80")) {
			*ret_offset = has_info ? 160 : start >= at ? 4 : 0;
			return start <= at || !X86_CODE_IS(file, at, "\xc3");
		}
	}
	return false;
}

bool code_is_signal_return(const struct elf_file *file, struct elf_addr at, int32_t *ret_offset)
{
	/* mov $15, %rax; syscall */
	static const char trampoline[] = "\x48\xc7\xc0\x0f\0\0\0\x0f\x05";

	if (elf_file_is_32_bit(file))
		return is_i386_signal_return(file, at.v, ret_offset);
	*ret_offset = 0;
	for (uint64_t start = at.v + 1; start != at.v + 1 - sizeof(trampoline); start--)
		if (X86_CODE_IS(file, start, trampoline))
			return start <= at.v || !X86_CODE_IS(file, at.v, "\xc3");
	return false;
}

bool code_precedes_context_start(const struct elf_file *file, struct elf_addr at)
{
	return x86_is_fiber_base(file, at.v + 1) && !code_ends_call(file, at);
}

bool code_starts_thread(const struct elf_file *file, struct elf_addr at)
{
	/* xor %ebp, %ebp; pop %rdi; call *%r9 */
	return X86_CODE_IS(file, at.v - 5, "\x31\xed\x5f\x41\xff\xd1");
}

static bool sets_frame_pointer(const struct elf_file *file, uint64_t address)
{
	return elf_file_is_32_bit(file) ? X86_CODE_IS(file, address, "\x89\xe5")
	                                : X86_CODE_IS(file, address, "\x48\x89\xe5");
}

bool code_precedes_frame_pointer(const struct elf_file *file, struct elf_addr entry,
                                 struct elf_addr at)
{
	struct x86_instruction code;

	for (uint64_t address = entry.v;
	     address - entry.v < MAX_PROLOGUE_SIZE && x86_decode(file, address, &code);
	     address = code.next)
		if (sets_frame_pointer(file, address) ||
		    (code.opcode == 0x8d && code.reg == X86_FP && code.base == X86_SP))
			return at.v <= address;
	return at.v == entry.v;
}

bool code_function_covers(const struct elf_file *file, struct elf_addr entry, struct elf_addr at)
{
	struct x86_instruction code;
	uint64_t reached = entry.v; /* The furthest target of a branch so far. */
	bool after_call = false;

	if (at.v - entry.v > MAX_FUNCTION_SIZE)
		return false;
	for (uint64_t address = entry.v; x86_decode(file, address, &code); address = code.next) {
		if (after_call && code.flow == FLOW_PADDING && code.next - address > 1 &&
		    address > reached)
			return false;
		if (at.v < code.next)
			return true;
		/* A far jump may be a tail call; a short one stays within the function. */
		if (code.flow == FLOW_BRANCH || code.opcode == 0xeb)
			reached = MAX(reached, code.target);
		if (code.flow >= FLOW_JUMP && code.next > reached)
			return false;
		after_call = code.flow == FLOW_CALL;
	}
	return false;
}

static_assert(X86_NO_REGISTER == OPERAND_NONE, "registers are copied as they are");

static struct jump_operand operand_of(const struct x86_instruction *code, struct elf_addr at)
{
	if (!code->memory.is_present)
		return (struct jump_operand){0, code->direct, OPERAND_NONE};
	if (code->memory.is_rip_relative)
		return (struct jump_operand){(int32_t)(code->target - at.v), OPERAND_IP,
		                             OPERAND_NONE, 0, true};
	return (struct jump_operand){(int32_t)code->displacement, code->memory.base,
	                             code->memory.index, code->memory.scale, true};
}

struct code_step code_step_at(const struct elf_file *file, struct elf_addr at)
{
	struct x86_instruction code;

	if (!x86_decode(file, at.v, &code))
		return (struct code_step){FLOW_UNKNOWN};
	struct code_step step = {
		code.flow, {code.next}, {code.target}, .operand = operand_of(&code, at)};
	if (code.flow == FLOW_PADDING)
		step.flow = FLOW_ONWARD;
	if (code.memory.is_present && code.memory.base == X86_NO_REGISTER)
		step.data.v =
			code.memory.is_rip_relative ? code.target : (uint64_t)code.displacement;
	return step;
}

bool code_resumes_after_call(const struct elf_file *file, struct elf_addr at)
{
	struct unwind_rule rule;

	return x86_trace(file, at.v + 1, true, &rule) &&
	       (rule.cfa_register != REGISTER_SP || rule.cfa_offset > (int)sizeof(uint64_t));
}

/*
 * push -8(%r10) or the like: the stack was realigned, so the frame record holds only a copy of the
 * return address, and does not give the caller's SP.
 */
static bool has_realigned(const struct elf_file *file, uint64_t push)
{
	if (elf_file_is_32_bit(file))
		return X86_CODE_IS(file, push - 3, "\xff\x71\xfc") ||
		       X86_CODE_IS(file, push - 3, "\xff\x77\xfc");
	return X86_CODE_IS(file, push - 4, "\x41\xff\x72\xf8") ||
	       X86_CODE_IS(file, push - 4, "\x41\xff\x75\xf8");
}

/* For code that never returns: the frame pointer serves if the function can be seen to set it. */
static bool keeps_frame_pointer(const struct elf_file *file, struct elf_addr at)
{
	const GElf_Phdr *segment = elf_file_segment_at(file, at.v - 4);
	if (!segment)
		return false;

	uint64_t first = at.v - MIN(at.v - segment->p_vaddr, MAX_FUNCTION_SIZE - 1);
	struct cursor code = elf_file_from(file, first);
	const uint8_t *push;
	for (size_t size = MIN(code.left, at.v - 3 - first);
	     size && (push = memrchr(code.at, PUSH_FRAME_POINTER[0], size));
	     size = push - code.at) {
		uint64_t entry = first + (push - code.at);

		if (sets_frame_pointer(file, entry + 1))
			return !has_realigned(file, entry) &&
			       code_function_covers(file, (struct elf_addr){entry}, at);
	}
	return false;
}

/* An entry saves a register or moves SP, and follows an instruction that can end a function. */
static bool looks_like_entry(const struct elf_file *file, uint64_t address)
{
	struct x86_instruction code;

	if (!x86_decode(file, address, &code) ||
	    !((code.opcode & ~7) == 0x50 || (code.wide && code.direct == X86_SP)))
		return false;
	for (unsigned length = 1; length <= 11; length++)
		if (x86_decode(file, address - length, &code) && code.next == address &&
		    code.flow != FLOW_ONWARD && code.flow != FLOW_BRANCH)
			return true;
	return false;
}

/*
 * For a call that never returns, such as musl's call of main: guesses the function's entry. Of
 * several that fit it takes the lowest, which covers every push.
 */
static bool infer_from_opening(const struct elf_file *file, uint64_t end, struct unwind_rule *ret)
{
	for (uint64_t entry = end - MAX_OPENING_SIZE; entry != end; entry++)
		if (looks_like_entry(file, entry) && x86_trace_opening(file, entry, end, ret))
			return true;
	return false;
}

bool code_amend_rule(const struct elf_file *file, struct cfi *cfi, struct elf_addr at,
                     struct unwind_rule *rule)
{
	struct unwind_rule traced;

	if (code_doubts_rule(rule) && !code_ends_call(file, at) &&
	    x86_trace_leaf(file, at.v, &traced) && traced.cfa_register == REGISTER_SP &&
	    traced.cfa_offset > rule->cfa_offset)
		*rule = traced;
	/* The entry for glibc's 32-bit _start also covers a thunk that it calls. */
	return rule->kind != UNWIND_ROOT ||
	       !(x86_is_address_thunk(file, at.v) || x86_is_address_thunk(file, at.v - 3));
}

bool code_infer_rule(const struct elf_file *file, struct elf_addr at, struct unwind_rule *ret)
{
	bool after_call = code_ends_call(file, at);
	bool after_system_call = X86_CODE_IS(file, at.v - 1, "\x0f\x05");

	if (x86_trace(file, at.v + (after_call || after_system_call), after_call, ret))
		return true;
	if (!keeps_frame_pointer(file, at))
		return after_call && infer_from_opening(file, at.v + 1, ret);
	*ret = unwind_rule_frame_record(elf_file_is_32_bit(file));
	ret->flags |= RULE_INFERRED;
	return true;
}

/* The GOT base that 32-bit PIC code keeps in ebx. mold uses another base, which its PLT shows. */
static uint64_t offset_table_base(const struct elf_file *file)
{
	uint64_t table = elf_file_dynamic(file, DT_PLTGOT);
	struct x86_instruction code;
	struct elf_section stubs;

	/* endbr32; push %ecx; lea SECOND_SLOT(%ebx), %ecx */
	if (elf_file_section(file, ".plt", &stubs) &&
	    X86_CODE_IS(file, stubs.header.sh_addr, "\xf3\x0f\x1e\xfb\x51\x8d\x8b") &&
	    x86_decode(file, stubs.header.sh_addr + 5, &code))
		return table + 4 - code.displacement;
	return table;
}

/* Stubs take 8 or 16 bytes, and some begin with an instruction or two before their jump. */
bool code_stub_slot(const struct elf_file *file, struct elf_addr table, struct elf_addr at,
                    struct elf_addr *ret)
{
	uint64_t start = at.v - (at.v - table.v) % STUB_ALIGNMENT;
	struct x86_instruction code;
	bool found = false;

	for (uint64_t address = start;
	     address < start + STUB_ALIGNMENT && !(found && address > at.v) &&
	     x86_decode(file, address, &code);
	     address = code.next) {
		if (code.flow == FLOW_JUMP_THROUGH_SLOT) {
			ret->v = code.base == X86_EBX ? offset_table_base(file) + code.displacement
			                              : code.target;
			found = true;
		}
	}
	return found;
}

#endif
