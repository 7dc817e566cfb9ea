/* Does a fixed amount of work on every CPU, 30 frames deep, and prints the seconds that it took. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "burn.h"

#define MAX_THREADS 1024

KEPT unsigned long descend(int depth)
{
	char locals[200];
	unsigned long state = 1;

	__asm__ volatile("" : : "r"(locals) : "memory");
	if (depth > 0)
		return descend(depth - 1);
	/* One chain of multiplications, whose speed does not depend on caches or neighbours. */
	for (long i = 0; i < 1000000000; i++)
		state = state * state + 3;
	return state;
}

static void *work(void *unused)
{
	return (void *)descend(26);
}

int main(void)
{
	static pthread_t threads[MAX_THREADS];
	long count = sysconf(_SC_NPROCESSORS_ONLN) % MAX_THREADS;
	struct timespec start;
	struct timespec end;

	clock_gettime(CLOCK_MONOTONIC, &start);
	for (long i = 0; i < count; i++)
		pthread_create(&threads[i], NULL, work, NULL);
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	clock_gettime(CLOCK_MONOTONIC, &end);
	printf("%f\n",
	       (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec) / 1e9);
	return 0;
}
