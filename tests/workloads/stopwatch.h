/* Lets a workload time its own work, without its start and exit. */
#pragma once

#include <stdio.h>
#include <time.h>

/* A function that keeps its name, while its last call may still be a jump. */
#ifdef __clang__
#define UNMERGED __attribute__((noinline, used)) static
#else
#define UNMERGED __attribute__((noipa, used)) static
#endif

static inline void run_timed(void (*work)(void))
{
	struct timespec start, end;

	clock_gettime(CLOCK_MONOTONIC, &start);
	work();
	clock_gettime(CLOCK_MONOTONIC, &end);
	fprintf(stderr, "took %.9f s\n",
	        (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec) / 1e9);
}
