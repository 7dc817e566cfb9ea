/* Usage: call_tree SECONDS. Shared callees, recursion, inlining and system calls, for reports. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "burn.h"

#define ROUNDS 10

KEPT void checksum(double seconds)
{
	burn(seconds); /* the hot line */
}

KEPT void descend(int levels, double seconds)
{
	if (levels > 0)
		descend(levels - 1, seconds);
	checksum(seconds);
}

KEPT void parse(double seconds)
{
	descend(3, seconds / 8);
	burn(seconds / 2);
}

KEPT void load(double seconds)
{
	static char block[1 << 20];
	int fd = open("/dev/zero", O_RDONLY);

	for (double end = cpu_seconds() + seconds / 2; cpu_seconds() < end;)
		if (read(fd, block, sizeof(block)) < 0)
			abort();
	close(fd);
	checksum(seconds / 2);
}

int main(int argc, char **argv)
{
	double seconds = argc == 2 ? strtod(argv[1], NULL) / ROUNDS : 0;

	for (int round = 0; round < ROUNDS; round++) {
		parse(seconds * 0.6);
		load(seconds * 0.4);
	}
	return argc != 2;
}
