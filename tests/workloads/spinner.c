/* Usage: spinner SECONDS. Spins in main;outer;HOT, where HOT may be set when compiling. */
#include <stdlib.h>

#include "burn.h"

#ifndef HOT
#define HOT hot
#endif

KEPT double HOT(double seconds)
{
	return burn(seconds);
}

KEPT double outer(double seconds)
{
	return HOT(seconds);
}

int main(int argc, char **argv)
{
	return argc != 2 || outer(strtod(argv[1], NULL)) < 0;
}
