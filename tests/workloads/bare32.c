/* A 32-bit spinner that needs no C library: _start;begin;outer;hot, for ROUNDS rounds. */
#define KEPT __attribute__((noinline, used))

#ifndef ROUNDS
#define ROUNDS 1000000000
#endif

KEPT static unsigned hot(unsigned rounds)
{
	for (unsigned i = 0; i < rounds; i++)
		__asm__ volatile("" : "+r"(rounds));
	return rounds;
}

KEPT static unsigned outer(unsigned rounds)
{
	volatile char *room = __builtin_alloca(rounds % 64 + 1);

	room[0] = 1;
	return hot(rounds) + room[0];
}

KEPT static unsigned begin(void)
{
	volatile unsigned rounds = ROUNDS;

	return outer(rounds) + 1;
}

__asm__(".text\n.globl _start\n.type _start, @function\n_start:\n"
        "call begin\nmovl $1, %eax\nxorl %ebx, %ebx\nint $0x80\nhlt\n.size _start, . - _start");
