/* Usage: tiny_main SECONDS. Calls `hot` of tiny_functions.c, which may be in a library. */
#include <stdlib.h>

#include "burn.h"

void hot(void);

int main(int argc, char **argv)
{
	while (argc == 2 && cpu_seconds() < strtod(argv[1], NULL))
		hot();
	return argc != 2;
}
