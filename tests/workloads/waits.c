/*
 * Threads that wait in known ways: `waits SCENE [ARGUMENT]...`. Each scene prints "ready" once its
 * threads are in place. Those that time themselves then print what they measured.
 */
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

#define BLOCK (256 * 1024)

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;
static int ping[2], pong[2], link_ends[2];
static char **arguments;

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* The calling thread's time in run queues, as the kernel counts it. */
static double queued(void)
{
	char text[96] = "";
	int fd = open("/proc/thread-self/schedstat", O_RDONLY);

	if (read(fd, text, sizeof(text) - 1) <= 0)
		abort();
	close(fd);
	return strtod(strchr(text, ' '), NULL) / 1e9;
}

static pthread_t start(void *(*run)(void *), const char *name)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, run, NULL) != 0)
		abort();
	pthread_setname_np(thread, name);
	return thread;
}

static void announce(void)
{
	puts("ready");
	fflush(stdout);
}

static inline __attribute__((always_inline)) void give(int fd)
{
	if (write(fd, "x", 1) != 1)
		abort();
}

static inline __attribute__((always_inline)) void take(int fd)
{
	char byte;

	if (read(fd, &byte, 1) != 1)
		exit(0);
}

static void pin(int cpu)
{
	cpu_set_t only;

	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	sched_setaffinity(0, sizeof(only), &only);
}

static void connect_over_loopback(void)
{
	struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
	socklen_t size = sizeof(address);
	int listener = socket(AF_INET, SOCK_STREAM, 0);

	link_ends[0] = socket(AF_INET, SOCK_STREAM, 0);
	if (bind(listener, (void *)&address, size) || listen(listener, 1) ||
	    getsockname(listener, (void *)&address, &size) ||
	    connect(link_ends[0], (void *)&address, size))
		abort();
	link_ends[1] = accept(listener, NULL, NULL);
}

KEPT void compute(void)
{
	burn(0.02);
}

KEPT void nap(void)
{
	usleep(30000);
}

KEPT void contend(void)
{
	pthread_mutex_lock(&first);
	pthread_mutex_unlock(&first);
}

KEPT void receive(void)
{
	give(link_ends[0]);
	take(link_ends[0]);
}

/* Goes up only while the calling thread is blocked. */
static double blocked(void)
{
	return now() - cpu_seconds() - queued();
}

/* On a fast disk and a crowded machine, little of a write's time is spent blocked. */
KEPT void store(void)
{
	static char block[BLOCK];
	int fd = open(arguments[0], O_WRONLY | O_CREAT | O_SYNC, 0600);

	for (double until = blocked() + 0.015; blocked() < until;)
		if (pwrite(fd, block, sizeof(block), 0) != sizeof(block))
			abort();
	close(fd);
}

KEPT void share_cpu(void)
{
	give(ping[1]);
	burn(0.015);
}

KEPT void release_mutex(void)
{
	pthread_mutex_unlock(&first);
}

KEPT void *hold_mutex(void *unused)
{
	for (;;) {
		pthread_barrier_wait(&barrier);
		pthread_mutex_lock(&first);
		pthread_barrier_wait(&barrier);
		usleep(40000);
		release_mutex();
	}
}

KEPT void *reply_slowly(void *unused)
{
	for (;;) {
		take(link_ends[1]);
		usleep(20000);
		give(link_ends[1]);
	}
}

KEPT void *compete(void *unused)
{
	for (;;) {
		take(ping[0]);
		burn(0.015);
	}
}

static void meet_holder(void)
{
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
}

/* Prints a line for each step: its name, its start, and its time in all, running and queued. */
KEPT void *work(void *unused)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} steps[] = {{"compute", compute},    {"nap", nap},         {"meet_holder", meet_holder},
	             {"contend", contend},    {"receive", receive}, {"store", store},
	             {"share_cpu", share_cpu}};

	pin(sched_getcpu());
	start(compete, "competitor");
	announce();
	double before[] = {now(), cpu_seconds(), queued()};
	for (size_t i = 0;; i = (i + 1) % (sizeof(steps) / sizeof(*steps))) {
		steps[i].run();
		double after[] = {now(), cpu_seconds(), queued()};
		printf("%s %f %f %f %f\n", steps[i].name, before[0], after[0] - before[0],
		       after[1] - before[1], after[2] - before[2]);
		fflush(stdout);
		memcpy(before, after, sizeof(before));
	}
}

/* FILE: one thread takes every kind of wait in turn, and others give it cause to. */
static void mixed(void)
{
	connect_over_loopback();
	start(hold_mutex, "holder");
	start(reply_slowly, "replier");
	pthread_join(start(work, "worker"), NULL);
}

KEPT void *lock_forwards(void *unused)
{
	pthread_mutex_lock(&first);
	pthread_barrier_wait(&barrier);
	pthread_mutex_lock(&second);
	return NULL;
}

KEPT void *lock_backwards(void *unused)
{
	pthread_mutex_lock(&second);
	pthread_barrier_wait(&barrier);
	pthread_mutex_lock(&first);
	return NULL;
}

KEPT void *await_work(void *unused)
{
	static pthread_mutex_t guard = PTHREAD_MUTEX_INITIALIZER;
	static pthread_cond_t never = PTHREAD_COND_INITIALIZER;

	pthread_mutex_lock(&guard);
	for (;;)
		pthread_cond_wait(&never, &guard);
}

KEPT void *await_events(void *unused)
{
	epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, -1);
	return NULL;
}

KEPT void *await_file(void *unused)
{
	flock(open("/proc/self/exe", O_RDONLY), LOCK_EX);
	flock(open("/proc/self/exe", O_RDONLY), LOCK_EX);
	return NULL;
}

KEPT void *await_reply(void *unused)
{
	take(link_ends[0]);
	return NULL;
}

KEPT void *spin(void *unused)
{
	burn(1e9);
	return NULL;
}

/* [spin]: nothing ever wakes. */
static void stuck(void)
{
	connect_over_loopback();
	start(lock_forwards, "forwards");
	start(lock_backwards, "backwards");
	start(await_events, "events");
	start(await_file, "file");
	start(await_reply, "reply");
	for (int i = 0; i < 3; i++)
		start(await_work, "pool");
	if (arguments[0])
		start(spin, "spinner");
	announce();
	sleep(100000);
}

KEPT void short_wait(void)
{
	give(ping[1]);
	take(pong[0]);
}

KEPT void stall(void)
{
	give(ping[1]);
	take(pong[0]);
}

KEPT void *echo(void *unused)
{
	for (long i = 0, middle = strtol(arguments[0], NULL, 10) / 2;; i++) {
		take(ping[0]);
		if (i == middle)
			usleep(200000);
		give(pong[1]);
	}
}

/* COUNT: that many round trips, of which one stalls. Prints the stall's time and the rest's. */
static void round_trips(void)
{
	long count = strtol(arguments[0], NULL, 10);
	double stalled = 0;

	pin(sched_getcpu());
	start(echo, "echo");
	double begun = now() - cpu_seconds();
	for (long i = 0; i <= count; i++) {
		if (i != count / 2) {
			short_wait();
			continue;
		}
		stalled = now();
		stall();
		stalled = now() - stalled;
	}
	printf("%f %f\n", stalled, now() - cpu_seconds() - begun - stalled);
}

KEPT void *doze(void *unused)
{
	long interval = strtol(arguments[1], NULL, 10) * 1000;

	usleep(random() % interval);
	for (;;)
		usleep(interval);
}

/* COUNT MILLISECONDS: that many threads, each of which wakes that often. */
static void crowd(void)
{
	for (long i = strtol(arguments[0], NULL, 10); i > 0; i--)
		start(doze, "dozer");
	announce();
	pause();
}

static atomic_int upstream_phase;

/* Waits in one place: long in phase 0, briefly in phase 1, and long once more in phase 2. */
KEPT void *call_upstream(void *unused)
{
	for (int phase = 0; phase < 2;) {
		phase = upstream_phase;
		usleep(phase == 1 ? 20000 : 100000);
	}
	return NULL;
}

/* COUNT: that many threads. Each line of input starts their next phase. */
static void relapse(void)
{
	for (long i = strtol(arguments[0], NULL, 10); i > 0; i--)
		start(call_upstream, "caller");
	do
		announce();
	while (getchar() != EOF && ++upstream_phase);
}

KEPT int first_turn(void)
{
	return usleep(5000) + 1;
}

KEPT int second_turn(void)
{
	return usleep(5000) + 2;
}

static void *take_turns(void *unused)
{
	for (;;) {
		first_turn();
		second_turn();
	}
	return NULL;
}

/* Threads that go round two equal waits, in about the default period of sampling. */
static void turns(void)
{
	for (char name[] = "turns0"; name[5] < '8'; name[5]++)
		start(take_turns, name);
	announce();
	pause();
}

static void *work_briefly(void *waited)
{
	burn(0.0003);
	*(double *)waited = queued();
	return NULL;
}

/* Batches of short threads on one CPU, which wait mostly for their first turn. */
static void newcomers(void)
{
	pthread_t threads[20];
	double waits[20], total = 0;

	pin(sched_getcpu());
	for (int batch = 0; batch < 25; batch++) {
		for (int i = 0; i < 20; i++)
			if (pthread_create(&threads[i], NULL, work_briefly, &waits[i]) != 0)
				abort();
		for (int i = 0; i < 20; i++) {
			pthread_join(threads[i], NULL);
			total += waits[i];
		}
	}
	printf("queued %f\n", total + queued());
}

int main(int count, char **words)
{
	static const struct {
		const char *name;
		void (*play)(void);
	} scenes[] = {{"mixed", mixed},    {"stuck", stuck},         {"round-trips", round_trips},
	              {"crowd", crowd},    {"newcomers", newcomers}, {"turns", turns},
	              {"relapse", relapse}};

	arguments = words + 2;
	pthread_barrier_init(&barrier, NULL, 2);
	if (pipe(ping) || pipe(pong))
		return 1;
	for (size_t i = 0; count > 1 && i < sizeof(scenes) / sizeof(*scenes); i++) {
		if (strcmp(words[1], scenes[i].name) == 0) {
			scenes[i].play();
			return 0;
		}
	}
	return 2;
}
