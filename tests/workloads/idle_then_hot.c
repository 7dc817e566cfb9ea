/* A library for tiny_main.c, in which an idle exported function lies just before a static one. */
#include "burn.h"

int foo(void);
void hot(void);

int foo(void)
{
	return 1;
}

KEPT void spin(void)
{
	for (unsigned i = 0; i < 10000000; i++)
		__asm__ volatile("" : "+r"(i));
}

void hot(void)
{
	spin();
	__asm__ volatile("");
}
