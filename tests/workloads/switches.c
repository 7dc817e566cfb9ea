/* Usage: switches RATE SECONDS. Two threads on one CPU make RATE context switches a second. */
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define BURSTS 1000

static int ping[2], pong[2];

static void *echo(void *unused)
{
	for (char byte; read(ping[0], &byte, 1) == 1 && write(pong[1], &byte, 1) == 1;)
		;
	return NULL;
}

int main(int count, char **words)
{
	struct timespec due;
	pthread_t thread;
	cpu_set_t one = {0};
	char byte = 0;

	CPU_SET(sched_getcpu(), &one);
	if (count != 3 || pipe(ping) || pipe(pong) || sched_setaffinity(0, sizeof(one), &one) ||
	    pthread_create(&thread, NULL, echo, NULL))
		return 1;
	clock_gettime(CLOCK_MONOTONIC, &due);
	for (long burst = strtol(words[2], NULL, 10) * BURSTS; burst > 0; burst--) {
		for (long trip = strtol(words[1], NULL, 10) / BURSTS / 2; trip > 0; trip--)
			if (write(ping[1], &byte, 1) != 1 || read(pong[0], &byte, 1) != 1)
				return 1;
		due.tv_nsec += 1000000000 / BURSTS;
		due.tv_sec += due.tv_nsec / 1000000000;
		due.tv_nsec %= 1000000000;
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
	}
	return 0;
}
