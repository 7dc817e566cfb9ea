#include "binary/code/x86_fiber.h"

#define MAX_EXIT_INSTRUCTIONS 7
#define MAX_SWITCH_SIZE 160

/* A few instructions, a call of _exit, and HLT, which only hand-written code has. */
static bool exits_at_once(const struct elf_file *file, uint64_t address)
{
	struct x86_instruction code;

	for (int i = 0; i < MAX_EXIT_INSTRUCTIONS && x86_decode(file, address, &code); i++) {
		address = code.next;
		if (code.flow == FLOW_CALL && code.target != code.next)
			return X86_CODE_IS(file, address, "\xf4");
		if (code.flow != FLOW_ONWARD && code.flow != FLOW_CALL)
			break;
	}
	return false;
}

/* Where glibc's makecontext goes on to the linked context. */
static bool follows_context_link(const struct elf_file *file, uint64_t address)
{
	/* lea (%esp,%ebx,4), %esp; cmpl $0, (%esp) */
	if (elf_file_is_32_bit(file))
		return X86_CODE_IS(file, address, "\x8d\x24\x9c\x83\x3c\x24\x00");
	/* mov %rbx, %rsp; mov (%rsp), %rdi; test %rdi, %rdi */
	return X86_CODE_IS(file, address, "\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff");
}

bool x86_is_fiber_base(const struct elf_file *file, uint64_t address)
{
	if (X86_CODE_IS(file, address, "\xf3\x0f\x1e\xfa"))
		address += 4;
	/* Boost's first switch to a fiber returns to push %rbp; jmp *%rbx. The exit follows. */
	if (X86_CODE_IS(file, address, "\x55\xff\xe3"))
		address += 3;
	return follows_context_link(file, address) || exits_at_once(file, address);
}

bool x86_switches_fiber(const struct elf_file *file, uint64_t address)
{
	/* mov %rsp, %rax; mov %rdi, %rsp */
	return X86_CODE_IS(file, address - 3, "\x48\x89\xe0\x48\x89\xfc");
}

enum fiber_jump x86_fiber_jump(const struct elf_file *file, uint64_t address,
                               const struct x86_instruction *code)
{
	enum fiber_jump jump = FIBER_JUMP_CALLS;
	struct x86_instruction step;
	uint64_t at = address;

	if (code->opcode != 0xff || code->direct == X86_NO_REGISTER)
		return FIBER_JUMP_NONE;
	while (!x86_switches_fiber(file, at))
		if (address - --at > MAX_SWITCH_SIZE)
			return FIBER_JUMP_NONE;
	for (; at < address && x86_decode(file, at, &step) && step.flow == FLOW_ONWARD;
	     at = step.next)
		if (step.reg == code->direct &&
		    ((step.opcode == 0x8b && step.base == X86_SP) || (step.opcode & ~7) == 0x58))
			jump = FIBER_JUMP_RETURNS;
	return at == address ? jump : FIBER_JUMP_NONE;
}
