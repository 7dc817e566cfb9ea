/* Usage: big_frame SECONDS. Spins beneath a frame that is larger than any copy of the stack. */
#include <stdlib.h>

#include "burn.h"

KEPT double beneath(double seconds)
{
	return burn(seconds);
}

int main(int argc, char **argv)
{
	char room[1 << 20];

	__asm__ volatile("" : : "r"(room) : "memory");
	return argc != 2 || beneath(strtod(argv[1], NULL)) < 0;
}
