#include "unwind/machine.h"

#if defined(__aarch64__)

/* A siginfo_t, the head of a ucontext_t, and the fault address; then x0 to x30, sp and pc. */
#define SAVED_REGISTERS_OFFSET (128 + 176 + 8)

bool machine_leave_signal(const struct user_state *state, uint64_t frame, struct registers *ret)
{
	for (unsigned i = 0; i < REGISTER_COUNT; i++)
		if (!stack_read(state, frame + SAVED_REGISTERS_OFFSET + 8 * i, &ret->values[i]))
			return false;
	ret->known = ALL_REGISTERS;
	return true;
}

/*
 * Every process has the same address size, so this CPU can strip the pointer signature from another
 * process's return address. The hint is XPACLRI, which does nothing on a CPU without pointer
 * authentication.
 */
uint64_t machine_code_address(uint64_t return_address)
{
	register uint64_t link __asm__("x30") = return_address;

	__asm__("hint #7" : "+r"(link));
	return link;
}

#endif
