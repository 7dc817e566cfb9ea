/*
 * Usage: patchwork MAPPINGS CHILDREN SECONDS. Maps its own file as code that many times, forks
 * children that each map it once more and stay, says "ready", and spins. Prints its CPU time.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "burn.h"

/* Neighbours with the same offset are never merged. */
KEPT void map_code(int fd)
{
	if (mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED)
		abort();
}

KEPT void hot(double seconds)
{
	burn(seconds);
}

int main(int argc, char **argv)
{
	int fd = open("/proc/self/exe", O_RDONLY);

	if (argc != 4)
		return 2;
	for (long left = strtol(argv[1], NULL, 10); left > 0; left--)
		map_code(fd);
	for (long left = strtol(argv[2], NULL, 10); left > 0; left--) {
		if (fork() != 0)
			continue;
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		map_code(fd);
		pause();
	}
	dprintf(STDOUT_FILENO, "ready\n");
	hot(strtod(argv[3], NULL));
	printf("%f\n", cpu_seconds());
	return 0;
}
