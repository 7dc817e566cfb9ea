/* Usage: big_frame SECONDS. Spins beneath two frames that are each too large to copy. */
#include <stdlib.h>

#include "burn.h"

KEPT double beneath(double seconds)
{
	return burn(seconds);
}

KEPT double between(double seconds)
{
	char room[1 << 20];

	__asm__ volatile("" : : "r"(room) : "memory");
	return beneath(seconds);
}

int main(int argc, char **argv)
{
	char room[1 << 20];

	__asm__ volatile("" : : "r"(room) : "memory");
	return argc != 2 || between(strtod(argv[1], NULL)) < 0;
}
