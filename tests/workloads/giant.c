/*
 * Usage: giant SECONDS. Spins beneath functions from all over a large program, which
 * tests/system/helpers/large.py assembles. Prints the CPU time that it used.
 */
#include <stdio.h>
#include <stdlib.h>

#include "burn.h"

/* Each calls its argument. The list ends with NULL. */
extern void (*const entrances[])(void (*)(void));

KEPT void hot(void)
{
	burn(0.005);
}

int main(int argc, char **argv)
{
	if (argc != 2)
		return 2;
	for (size_t i = 0; cpu_seconds() < strtod(argv[1], NULL); i = entrances[i + 1] ? i + 1 : 0)
		entrances[i](hot);
	printf("%f\n", cpu_seconds());
	return 0;
}
