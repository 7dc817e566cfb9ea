package main

/*
// Go's own thread-local variable comes after these.
__thread volatile long before[5] = {1};

__attribute__((noinline)) void work_in_c(unsigned long rounds)
{
	for (unsigned long i = 0; i < rounds; i++) {
#ifdef __x86_64__
		__asm__ volatile("xor %%r14d, %%r14d" ::: "r14");
#endif
		before[0] += i;
	}
}
*/
import "C"

func init() {
	work = func(rounds uint64) { C.work_in_c(C.ulong(rounds)) }
}
