/*
 * Usage: crowd COUNT PER_SECOND PREFIX PROGRAMS. Starts COUNT processes, two at a time and at most
 * PER_SECOND, from PROGRAMS files by turns: PREFIX0, PREFIX1 and so on. Prints the CPU time of them
 * all and its own. With no arguments it is such a program, and works for a moment.
 */
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

KEPT void errand(void)
{
	for (unsigned i = 0; i < 200000; i++)
		__asm__ volatile("" : "+r"(i));
}

static double seconds_of(struct timeval time)
{
	return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static void keep_pace(struct timespec *next, long rate)
{
	next->tv_nsec += 1000000000 / rate;
	next->tv_sec += next->tv_nsec / 1000000000;
	next->tv_nsec %= 1000000000;
	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, next, NULL);
}

int main(int argc, char **argv)
{
	struct timespec next;
	struct rusage used;
	char path[4096];
	pid_t child;

	if (argc != 5) {
		errand();
		return argc != 1;
	}
	clock_gettime(CLOCK_MONOTONIC, &next);
	for (long i = 0; i < strtol(argv[1], NULL, 10); i++) {
		snprintf(path, sizeof(path), "%s%ld", argv[3], i % strtol(argv[4], NULL, 10));
		if (posix_spawn(&child, path, NULL, NULL, (char *[]){path, NULL}, environ) != 0)
			return 1;
		if (i > 0)
			wait(NULL);
		keep_pace(&next, strtol(argv[2], NULL, 10));
	}
	wait(NULL);
	getrusage(RUSAGE_CHILDREN, &used);
	printf("%f\n", seconds_of(used.ru_utime) + seconds_of(used.ru_stime) + cpu_seconds());
	return 0;
}
