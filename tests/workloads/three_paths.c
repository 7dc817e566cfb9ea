/* Usage: three_paths SECONDS. Splits its time 60/30/10, and prints what each path really took. */
#include <stdio.h>
#include <stdlib.h>

#include "burn.h"

KEPT double crunch(double seconds)
{
	return burn(seconds);
}

KEPT double tokenize(double seconds)
{
	return crunch(seconds);
}

KEPT double parse(double seconds)
{
	return tokenize(seconds);
}

KEPT double plan(double seconds)
{
	return crunch(seconds);
}

KEPT double flush(double seconds)
{
	return burn(seconds);
}

KEPT double store(double seconds)
{
	return flush(seconds);
}

int main(int argc, char **argv)
{
	double seconds = argc == 2 ? strtod(argv[1], NULL) : 1;
	double parsing = 0;
	double planning = 0;
	double storing = 0;

	while (cpu_seconds() < seconds) {
		/* Rounds vary in length, so that they cannot fall in step with the sampler. */
		double round = 0.05 + 0.05 * drand48();
		parsing += parse(0.6 * round);
		planning += plan(0.3 * round);
		storing += store(0.1 * round);
	}
	printf("%f %f %f\n", parsing, planning, storing);
	return 0;
}
