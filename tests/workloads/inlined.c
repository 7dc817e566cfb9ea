/* Usage: inlined SECONDS. Spins in main;host, into which middle and inner were inlined. */
#include <stdlib.h>

#include "burn.h"

static inline __attribute__((always_inline)) void inner(void)
{
	/* clang-format off */
	for (unsigned i = 0; i < 10000000; i++) __asm__ volatile("" : "+r"(i)); /* in inner */
	/* clang-format on */
}

static inline __attribute__((always_inline)) void middle(void)
{
	inner(); /* in middle */
}

KEPT int host(double seconds)
{
	while (cpu_seconds() < seconds)
		middle(); /* in host */
	return 0;
}

int main(int argc, char **argv)
{
	if (argc == 2)
		host(strtod(argv[1], NULL)); /* in main */
	return argc != 2;
}
