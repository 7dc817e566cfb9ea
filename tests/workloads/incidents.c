/* Troubles for the flight recorder to explain: `incidents SCENE [ARGUMENT]...`. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "burn.h"

#define KB 1024L

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static char **arguments;
static void *volatile kept;

static void *map(size_t size, int flags)
{
	return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
}

static void pause_until_told(void)
{
	puts("ready");
	fflush(stdout);
	if (getchar() == EOF)
		exit(0);
}

KEPT void leak_by_malloc(void)
{
	kept = memset(malloc(20 * KB), 1, 20 * KB);
}

KEPT void leak_by_mmap(void)
{
	kept = memset(map(64 * KB, 0), 1, 64 * KB);
}

KEPT void leak_by_populate(void)
{
	kept = map(128 * KB, MAP_POPULATE);
}

KEPT void touch_and_free(void)
{
	munmap(memset(kept = map(400 * KB, 0), 1, 400 * KB), 400 * KB);
}

/* ROUNDS, and then it waits to be told to end. */
static void leaks(void)
{
	pause_until_told();
	for (long left = strtol(arguments[0], NULL, 10); left > 0; left--) {
		leak_by_malloc();
		leak_by_mmap();
		leak_by_populate();
		touch_and_free();
		usleep(1000);
	}
	pause_until_told();
}

/* Only for a cgroup with a memory limit. Should that be missing, it stops by itself. */
static void runaway(void)
{
	pause_until_told();
	for (int i = 0; i < 8000; i++) {
		leak_by_mmap();
		usleep(500);
	}
}

KEPT void follow_null(void)
{
	*(volatile int *)kept = 1;
}

KEPT void parse_order(void)
{
	follow_null();
}

KEPT void save_order(int fd)
{
	static char block[4096 * KB];

	if (pwrite(fd, block, sizeof(block), 0) < 0 || fsync(fd) < 0)
		exit(1);
}

/* FILE SECONDS */
static void syncs(void)
{
	int fd = open(arguments[0], O_WRONLY | O_CREAT | O_EXCL, 0600);
	time_t end = time(NULL) + strtol(arguments[1], NULL, 10);

	unlink(arguments[0]);
	while (time(NULL) <= end)
		save_order(fd);
}

/* SECONDS of CPU time */
KEPT void compute(void)
{
	pause_until_told();
	burn(strtod(arguments[0], NULL));
}

/* COUNT of about a millisecond each. Each multiplication waits for the last, so caches do not
 * matter. */
KEPT void steps(void)
{
	unsigned long value = 3;

	for (long left = strtol(arguments[0], NULL, 10) * 1000000; left > 0; left--) {
		value *= value;
		__asm__ volatile("" : "+r"(value));
	}
}

KEPT void hold_briefly(void)
{
	pthread_mutex_lock(&mutex);
	usleep(100);
	pthread_mutex_unlock(&mutex);
}

KEPT void hold_for_long(void)
{
	pthread_mutex_lock(&mutex);
	usleep(100000);
	pthread_mutex_unlock(&mutex);
}

static void *be_victim(void *unused)
{
	for (;; usleep(5000))
		hold_briefly();
}

static void convoy(void)
{
	pthread_t thread;

	for (int i = 0; i < 8; i++)
		pthread_create(&thread, NULL, be_victim, NULL);
	for (;; usleep(20000))
		hold_for_long();
}

KEPT void await_ticket(void)
{
	static pthread_cond_t never = PTHREAD_COND_INITIALIZER;

	pthread_mutex_lock(&mutex);
	pthread_cond_wait(&never, &mutex);
}

static void *doze(void *unused)
{
	for (;;)
		pause();
}

/* THREADS */
static void idlers(void)
{
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 64 * KB);
	for (long left = strtol(arguments[0], NULL, 10); left > 0; left--)
		pthread_create(&thread, &small, doze, NULL);
	pause_until_told();
}

int main(int count, char **words)
{
	static const struct {
		const char *name;
		void (*play)(void);
	} scenes[] = {{"leaks", leaks},         {"runaway", runaway}, {"crash", parse_order},
	              {"syncs", syncs},         {"compute", compute}, {"convoy", convoy},
	              {"ticket", await_ticket}, {"idlers", idlers},   {"steps", steps}};

	arguments = words + 2;
	for (size_t i = 0; count > 1 && i < sizeof(scenes) / sizeof(*scenes); i++) {
		if (strcmp(words[1], scenes[i].name) == 0) {
			scenes[i].play();
			return 0;
		}
	}
	return 2;
}
