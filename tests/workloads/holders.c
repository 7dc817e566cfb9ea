/*
 * Two mutexes, each with threads that hold it for long and others that hardly do. It prints the
 * mutexes' addresses, and for each the microseconds that threads waited. Usage: holders ROUNDS
 * [nested], where one thread holds the second mutex while it waits for the first.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "burn.h"

#define WAITERS 3

static struct guarded {
	pthread_mutex_t mutex;
	pthread_barrier_t is_held, is_over;
	long waited;
} table, journal;

static int rounds;

static long microseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static inline __attribute__((always_inline)) void hold(struct guarded *guarded, int time)
{
	pthread_mutex_lock(&guarded->mutex);
	pthread_barrier_wait(&guarded->is_held);
	usleep(time);
	pthread_mutex_unlock(&guarded->mutex);
	pthread_barrier_wait(&guarded->is_over);
	__asm__ volatile("");
}

KEPT void rebuild_table(void)
{
	hold(&table, 60000);
}

KEPT void update_table(void)
{
	hold(&table, 20000);
}

KEPT void flush_journal(void)
{
	hold(&journal, 30000);
}

KEPT void look_up(struct guarded *guarded)
{
	pthread_barrier_wait(&guarded->is_held);
	long start = microseconds();
	pthread_mutex_lock(&guarded->mutex);
	guarded->waited += microseconds() - start;
	pthread_mutex_unlock(&guarded->mutex);
	pthread_barrier_wait(&guarded->is_over);
}

/* The same threads wait for both, at the same place in their code. */
static void *read_both(void *unused)
{
	for (int round = 0; round < rounds; round++) {
		look_up(&table);
		look_up(&table);
		look_up(&journal);
	}
	return NULL;
}

static void *journal_table(void *unused)
{
	for (int round = 0; round < rounds; round++) {
		pthread_mutex_lock(&journal.mutex);
		pthread_barrier_wait(&journal.is_held);
		look_up(&table);
		pthread_mutex_unlock(&journal.mutex);
		pthread_barrier_wait(&journal.is_over);
	}
	return NULL;
}

static void *read_journal(void *unused)
{
	for (int round = 0; round < rounds; round++)
		look_up(&journal);
	return NULL;
}

int main(int count, char **words)
{
	pthread_t waiters[WAITERS];
	int is_nested = count > 2;

	rounds = count > 1 ? (int)strtol(words[1], NULL, 10) : 1;
	for (int i = 0; i < 2; i++) {
		struct guarded *guarded = i ? &journal : &table;
		pthread_mutex_init(&guarded->mutex, NULL);
		pthread_barrier_init(&guarded->is_held, NULL, is_nested ? 2 : WAITERS + 1);
		pthread_barrier_init(&guarded->is_over, NULL, is_nested ? 2 : WAITERS + 1);
	}
	int threads = is_nested ? 2 : WAITERS;
	for (int i = 0; i < threads; i++)
		pthread_create(&waiters[i], NULL,
		               !is_nested ? read_both
		               : i        ? read_journal
		                          : journal_table,
		               NULL);
	for (int round = 0; round < rounds; round++) {
		rebuild_table();
		if (is_nested)
			continue;
		update_table();
		flush_journal();
	}
	for (int i = 0; i < threads; i++)
		pthread_join(waiters[i], NULL);
	fprintf(stderr, "table %p %ld\njournal %p %ld\n", (void *)&table.mutex, table.waited,
	        (void *)&journal.mutex, journal.waited);
	return 0;
}
