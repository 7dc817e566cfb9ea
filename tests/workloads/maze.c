/*
 * Usage: maze SECONDS DEPTH. Nearly every sample has a stack of its own, DEPTH frames deep, with
 * long names, and leaks a little there. Prints the CPU time that it used.
 */
#include <stdio.h>
#include <stdlib.h>

#include "burn.h"

typedef void turn(int depth);

static turn *turns[4];

static void *volatile leaked;

KEPT void leak(void)
{
	leaked = malloc(16384);
	burn(0);
}

#define TURN(side)                                                                    \
	KEPT void a_turn_with_a_name_as_long_as_a_template_instance_##side(int depth) \
	{                                                                             \
		if (depth > 0)                                                        \
			turns[random() % 4](depth - 1);                               \
		else                                                                  \
			leak();                                                       \
	}

TURN(north)
TURN(east)
TURN(south)
TURN(west)

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	turns[0] = a_turn_with_a_name_as_long_as_a_template_instance_north;
	turns[1] = a_turn_with_a_name_as_long_as_a_template_instance_east;
	turns[2] = a_turn_with_a_name_as_long_as_a_template_instance_south;
	turns[3] = a_turn_with_a_name_as_long_as_a_template_instance_west;
	srandom(clock());
	while (cpu_seconds() < strtod(argv[1], NULL))
		turns[0](strtol(argv[2], NULL, 10));
	printf("%f\n", cpu_seconds());
	return 0;
}
