/* Usage: spawn_storm PER_SECOND SECONDS. Starts /bin/true at a steady rate. */
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	struct timespec next;
	pid_t child;

	if (argc != 3)
		return 2;
	long rate = strtol(argv[1], NULL, 10);
	clock_gettime(CLOCK_MONOTONIC, &next);
	for (long left = rate * strtod(argv[2], NULL); left > 0; left--) {
		if (posix_spawn(&child, "/bin/true", NULL, NULL, (char *[]){"true", NULL},
		                environ) != 0)
			return 1;
		while (waitpid(-1, NULL, WNOHANG) > 0)
			continue;
		next.tv_nsec += 1000000000 / rate;
		next.tv_sec += next.tv_nsec / 1000000000;
		next.tv_nsec %= 1000000000;
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
	}
	return 0;
}
