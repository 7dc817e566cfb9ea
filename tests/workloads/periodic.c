/*
 * Usage: periodic PERIOD_NS BUSY_NS SECONDS. At each multiple of the period on the monotonic clock,
 * runs four phases that take equal parts of the busy time. Prints the CPU time of each phase.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "burn.h"

#define SECOND 1000000000
#define PHASES 4

static int64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * SECOND + time.tv_nsec;
}

#define PHASE(name)                                             \
	KEPT double name(int64_t end)                           \
	{                                                       \
		double start = cpu_seconds();                   \
		while (now() < end)                             \
			for (unsigned i = 0; i < 1000; i++)     \
				__asm__ volatile("" : "+r"(i)); \
		return cpu_seconds() - start;                   \
	}
PHASE(phase0)
PHASE(phase1)
PHASE(phase2)
PHASE(phase3)

int main(int argc, char **argv)
{
	double (*const phases[PHASES])(int64_t) = {phase0, phase1, phase2, phase3};
	double spent[PHASES] = {0};

	if (argc != 4)
		return 2;
	int64_t period = strtoll(argv[1], NULL, 10), busy = strtoll(argv[2], NULL, 10);
	int64_t end = now() + strtoll(argv[3], NULL, 10) * SECOND;
	for (int64_t at = now() / period * period + period; at < end; at += period) {
		if (now() < at)
			clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
			                &(struct timespec){at / SECOND, at % SECOND}, NULL);
		for (int phase = 0; phase < PHASES; phase++)
			spent[phase] += phases[phase](at + busy * (phase + 1) / PHASES);
	}
	printf("%f %f %f %f\n", spent[0], spent[1], spent[2], spent[3]);
	return 0;
}
