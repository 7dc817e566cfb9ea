/*
 * Allocates known amounts through each entry point, and leaks some: allocations ROUNDS [WHEN].
 * As C++ it uses new and delete too. WHEN "wait" waits for the end of its input first; "orphan"
 * also ends the main thread at the first byte; "churn", "clear" and "alternate" only run those
 * loops.
 */
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "stopwatch.h"

static long rounds;

static void *used(void *block)
{
	__asm__ volatile("" : "+r"(block) : : "memory");
	return block;
}

UNMERGED void by_malloc(void)
{
	free(used(malloc(4000)));
}

UNMERGED void by_calloc(void)
{
	free(used(calloc(30, 100)));
}

UNMERGED void by_realloc(void)
{
	free(used(realloc(used(realloc(used(NULL), 1000)), 4000)));
}

UNMERGED void by_alignment(void)
{
	void *block;

	free(used(aligned_alloc(256, 1024)));
	free(used(memalign(8, 1024)));
	if (posix_memalign(&block, 16, 1024) == 0)
		free(used(block));
}

#ifdef __cplusplus
struct object {
	char bytes[1000];
};

UNMERGED void by_new(void)
{
	delete (object *)used(new object);
	delete[](char *) used(new char[2500]);
}
#endif

UNMERGED void *leak(void)
{
	return used(malloc(3000));
}

UNMERGED void *leak_grown(void *block)
{
	return used(realloc(block, 2000));
}

UNMERGED void *outgrown(void)
{
	return used(malloc(1500));
}

UNMERGED void *freed_by_another_thread(void)
{
	return used(malloc(8 << 20));
}

UNMERGED void *leak_despite_failure(void)
{
	void *block = used(malloc(4 << 20));

	return used(realloc(used(block), (size_t)1 << 60)) ?: block;
}

/* Memory that has been used before, which calloc() may clear by a tail call of memset(). */
UNMERGED void *leak_each_kind(void)
{
	void *block = NULL;

	for (int i = 0; i < 16; i++) {
		free(used(malloc(1 << 16)));
		used(calloc(1, 1 << 16));
	}
	used(calloc(1 << 10, 1 << 10));
	used(realloc(used(NULL), 1 << 20));
	used(aligned_alloc(4096, 1 << 20));
	used(memalign(8, 1 << 20));
	used(memalign(64, 1 << 20));
	return posix_memalign(&block, 64, 1 << 20) ? NULL : used(block);
}

UNMERGED void *run_rounds(void *foreign)
{
	free(foreign);
	/* Each site in turn for a while, as the phases of a program are. */
	void (*const sites[])(void) = {
		by_malloc, by_calloc, by_realloc, by_alignment,
#ifdef __cplusplus
		by_new,
#endif
	};
	for (size_t site = 0; site < sizeof(sites) / sizeof(*sites); site++)
		for (long i = 0; i < rounds; i++)
			sites[site]();
	for (long i = 0; i < rounds; i++)
		leak();
	/* Each block points to the one before it. */
	void *chain = NULL;
	for (long i = 0; i < rounds; i++) {
		void **block = (void **)outgrown();
		*block = chain;
		chain = block;
	}
	while (chain)
		chain = *(void **)leak_grown(chain);
	leak_each_kind();
	return used(leak_despite_failure());
}

static void *wait_and_run(void *foreign)
{
	while (getchar() != EOF)
		continue;
	return run_rounds(foreign);
}

static void churn(void)
{
	for (long i = 0; i < rounds; i++)
		free(used(malloc(64)));
}

/* Once its input has ended. */
UNMERGED void clear(void)
{
	while (getchar() != EOF)
		continue;
	for (long i = 0; i < rounds; i++)
		free(used(calloc(1, 100000)));
}

/* Two sites by turns, for about `rounds` milliseconds. */
static void alternate(void)
{
	long turns = 0;

	for (; clock() < rounds * (CLOCKS_PER_SEC / 1000); turns += 100) {
		for (int i = 0; i < 100; i++) {
			by_malloc();
			by_calloc();
		}
	}
	fprintf(stderr, "turns %ld\n", turns);
}

int main(int argc, char **argv)
{
	const char *when = argc > 2 ? argv[2] : "";
	pthread_t thread;

	rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
	if (strcmp(when, "churn") == 0 || strcmp(when, "alternate") == 0) {
		run_timed(*when == 'c' ? churn : alternate);
		return 0;
	}
	if (strcmp(when, "clear") == 0) {
		clear();
		return 0;
	}
	if (strcmp(when, "orphan") == 0) {
		getchar();
		pthread_create(&thread, NULL, wait_and_run, NULL);
		pthread_exit(NULL);
	}
	pthread_create(&thread, NULL, *when ? wait_and_run : run_rounds, freed_by_another_thread());
	pthread_join(thread, NULL);
	return 0;
}
