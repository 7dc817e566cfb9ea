/* Usage: light_duty ROUNDS. Spins for 1 ms and sleeps for 9 in each, then prints its CPU time. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "burn.h"

int main(int argc, char **argv)
{
	for (long round = argc == 2 ? strtol(argv[1], NULL, 10) : 0; round > 0; round--) {
		for (double start = cpu_seconds(); cpu_seconds() < start + 0.001;)
			for (unsigned i = 0; i < 20000; i++)
				__asm__ volatile("" : "+r"(i));
		usleep(9000);
	}
	printf("%f\n", cpu_seconds());
	return 0;
}
