/* Workloads spin for CPU time, not wall time, so a busy machine does not change their samples. */
#pragma once

#include <time.h>

/* A function that keeps its own frame, under its own name. */
#ifdef __clang__
#define KEPT __attribute__((noinline, disable_tail_calls, used)) static
#else
#define KEPT __attribute__((noipa, optimize("no-optimize-sibling-calls"), used)) static
#endif

static inline __attribute__((always_inline)) double cpu_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Spins in the calling function itself. Returns the time really spent. */
static inline __attribute__((always_inline)) double burn(double seconds)
{
	double start = cpu_seconds();
	double spent;

	do {
		for (unsigned i = 0; i < 1000000; i++)
			__asm__ volatile("" : "+r"(i));
		spent = cpu_seconds() - start;
	} while (spent < seconds);
	return spent;
}
