#include "unwind/machine.h"

#if defined(__x86_64__)

/* The handler's return has popped the frame's first word, so a ucontext_t is on top. */
#define SAVED_REGISTERS_OFFSET 40

/* `context` is a 32-bit struct sigcontext, which opens with four segment registers. */
static bool leave_i386_signal(const struct user_state *state, uint64_t context,
                              struct registers *ret)
{
	/* edi, esi, ebp, esp, ebx, edx, ecx, eax; after two more words, eip. */
	static const uint8_t order[] = {5, 4, REGISTER_FP, REGISTER_SP, 3, 1, 2, 0};

	for (size_t i = 0; i < sizeof(order); i++)
		if (!stack_read(state, context + 16 + 4 * i, &ret->values[order[i]]))
			return false;
	ret->known = ALL_REGISTERS;
	return stack_read(state, context + 56, &ret->values[REGISTER_IP]);
}

bool machine_leave_signal(const struct user_state *state, uint64_t frame, struct registers *ret)
{
	/* struct sigcontext: r8 to r15, rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp, rip. */
	static const uint8_t order[REGISTER_COUNT] = {8, 9, 10, 11, 12, 13, 14, 15, 5,
	                                              4, 6, 3,  1,  0,  2,  7,  16};

	if (state->is_32_bit)
		return leave_i386_signal(state, frame, ret);
	for (unsigned i = 0; i < REGISTER_COUNT; i++)
		if (!stack_read(state, frame + SAVED_REGISTERS_OFFSET + 8 * i,
		                &ret->values[order[i]]))
			return false;
	ret->known = ALL_REGISTERS;
	return true;
}

#endif
