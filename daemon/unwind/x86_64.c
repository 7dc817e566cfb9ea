#include "unwind/machine.h"

#if defined(__x86_64__)

/* The handler's return has popped the frame's first word, so a ucontext_t is on top. */
#define SAVED_REGISTERS_OFFSET 40

bool machine_leave_signal(const struct user_state *state, uint64_t stack_pointer,
                          struct registers *ret)
{
	/* struct sigcontext: r8 to r15, rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp, rip. */
	static const uint8_t order[REGISTER_COUNT] = {8, 9, 10, 11, 12, 13, 14, 15, 5,
	                                              4, 6, 3,  1,  0,  2,  7,  16};

	for (unsigned i = 0; i < REGISTER_COUNT; i++)
		if (!stack_read(state, stack_pointer + SAVED_REGISTERS_OFFSET + 8 * i,
		                &ret->values[order[i]]))
			return false;
	ret->known = ALL_REGISTERS;
	return true;
}

uint64_t machine_code_address(uint64_t return_address)
{
	return return_address;
}

#endif
