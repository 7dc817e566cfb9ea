/* A shared object whose `run` spins in HOT, which is set when compiling. */
#include "burn.h"

#ifndef HOT
#define HOT hot
#endif

KEPT double HOT(double seconds)
{
	return burn(seconds);
}

double run(double seconds);

double run(double seconds)
{
	return HOT(seconds) + 1;
}
