/*
 * Usage: storefront WORKERS. A service whose workers take turns at a lock. Each line of input
 * starts an incident of so many seconds: a rebuild holds the lock, computes, and keeps 80 MB. It
 * prints "ready" before each line that it reads.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "burn.h"

#define ROUNDS 8
#define INDEX_PART ((size_t)10 << 20)

static pthread_mutex_t catalog = PTHREAD_MUTEX_INITIALIZER;
static void *volatile kept;

KEPT void read_price(void)
{
	pthread_mutex_lock(&catalog);
	pthread_mutex_unlock(&catalog);
}

KEPT void render_page(void)
{
	burn(0.001);
}

KEPT void *serve_requests(void *unused)
{
	prctl(PR_SET_NAME, "worker");
	for (;;) {
		struct timespec until;
		pthread_cond_t request = PTHREAD_COND_INITIALIZER;
		pthread_mutex_t queue = PTHREAD_MUTEX_INITIALIZER;

		read_price();
		render_page();
		clock_gettime(CLOCK_REALTIME, &until);
		until.tv_nsec += 40000000;
		until.tv_sec += until.tv_nsec / 1000000000;
		until.tv_nsec %= 1000000000;
		pthread_mutex_lock(&queue);
		pthread_cond_timedwait(&request, &queue, &until);
		pthread_mutex_unlock(&queue);
	}
}

KEPT void grow_index(void)
{
	kept = malloc(INDEX_PART);
	if (kept)
		memset(kept, 1, INDEX_PART);
}

KEPT void rebuild_index(double seconds)
{
	pthread_mutex_lock(&catalog);
	grow_index();
	burn(seconds);
	pthread_mutex_unlock(&catalog);
}

int main(int argc, char **argv)
{
	char line[32];
	pthread_t thread;

	for (long left = argc == 2 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--)
		pthread_create(&thread, NULL, serve_requests, NULL);
	while (puts("ready") >= 0 && fflush(stdout) == 0 && fgets(line, sizeof(line), stdin)) {
		for (int round = 0; round < ROUNDS; round++) {
			rebuild_index(strtod(line, NULL) / ROUNDS);
			usleep(20000);
		}
	}
	return 0;
}
