/* Usage: read_loop SECONDS. Spends its time in the kernel, under main;read_forever;read. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "burn.h"

KEPT int read_forever(int fd, double seconds)
{
	static char block[1 << 16];

	while (cpu_seconds() < seconds)
		for (int i = 0; i < 200; i++)
			if (read(fd, block, sizeof(block)) < 0)
				return 1;
	return 0;
}

int main(int argc, char **argv)
{
	return argc != 2 || read_forever(open("/dev/zero", O_RDONLY), strtod(argv[1], NULL));
}
