/*
 * Usage: stacks SHAPE SECONDS [NUMBER]. Repeats one shape of call stack, under main;run or, if
 * THREAD is in the environment, under in_thread;run. With 0 seconds it does so once, briefly.
 * The shape "all" goes through those that stay on one small stack.
 */
#include <alloca.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#include "burn.h"

#define USE(value) __asm__ volatile("" : : "r"(value) : "memory")

static double seconds;
static unsigned rounds; /* Of the innermost loop. */
static unsigned number;
static void (*shape)(void);

KEPT void hot(void)
{
	for (unsigned i = 0; i < rounds; i++)
		USE(i);
}

KEPT int compare(const void *left, const void *right)
{
	return *(const int *)left - *(const int *)right;
}

KEPT void sorting(void)
{
	static int items[4096];
	unsigned count = seconds > 0 ? 4096 : 8;

	for (unsigned i = 0; i < count; i++)
		items[i] = (int)(i * 7919 % 4099);
	qsort(items, count, sizeof(*items), compare);
}

KEPT void copying(void)
{
	static char from[1 << 20], to[1 << 20];

	USE(from);
	USE(memcpy(to, from, rounds));
}

KEPT void reading(void)
{
	static char bytes[1 << 20];
	int fd = open("/dev/zero", O_RDONLY);

	/* Many times, or opening the file and reading the clock could be a third of the time. */
	for (unsigned i = 0; i <= rounds / 50000; i++)
		USE(read(fd, bytes, rounds));
	close(fd);
}

KEPT void through_stub(void)
{
	for (unsigned i = 0; i < rounds; i++)
		USE(pthread_getconcurrency());
}

KEPT void timing(void)
{
	/* The vDSO reads the time anew after a tick, so in slow single steps it would never end. */
	clockid_t clock = rounds > 100 ? CLOCK_MONOTONIC : CLOCK_THREAD_CPUTIME_ID;
	struct timespec now;

	for (unsigned i = 0; i < rounds / 100 + 1; i++)
		clock_gettime(clock, &now);
}

KEPT void descend(unsigned left)
{
	if (left > 1)
		descend(left - 1);
	else
		hot();
}

KEPT void recursion(void)
{
	descend(number);
}

KEPT void page_frame(unsigned left)
{
	char page[4096];

	/* Return addresses alone can skip a page, and perf's copy ends at one that is untouched. */
	page[sizeof(page) / 2] = 0;
	USE(page);
	if (left > 1)
		page_frame(left - 1);
	else
		hot();
}

KEPT void page_frames(void)
{
	page_frame(10);
}

KEPT void huge_frame(void)
{
	char megabyte[1 << 20];

	USE(megabyte);
	hot();
}

/* Both at once make gcc keep the old stack pointer in memory, which takes a DWARF expression. */
KEPT void realigned(void)
{
	_Alignas(128) char aligned[128];

	USE(aligned);
	USE(alloca(rounds % 64 + 1));
	hot();
}

KEPT void handler(int signal)
{
	hot();
}

KEPT void interrupted(void)
{
	raise(SIGUSR1);
}

/* The number's bits: 1, on a signal stack; 2, with a siginfo; 4, that stack is in this frame. */
KEPT void signalled(void)
{
	static char other_stack[1 << 16];
	stack_t stack = {.ss_sp = other_stack, .ss_size = sizeof(other_stack)};
	struct sigaction action = {
		.sa_handler = handler,
		.sa_flags = (number & 1 ? SA_ONSTACK : 0) | (number & 2 ? SA_SIGINFO : 0),
	};

	if (number & 4)
		stack.ss_sp = alloca(stack.ss_size);
	sigaltstack(&stack, NULL);
	sigaction(SIGUSR1, &action, NULL);
	interrupted();
}

#ifdef __GLIBC__
KEPT void coroutine(void)
{
	hot();
}

KEPT void switching(void)
{
	static char other_stack[1 << 16];
	static ucontext_t here, there;

	getcontext(&there);
	there.uc_stack = (stack_t){.ss_sp = other_stack, .ss_size = sizeof(other_stack)};
	there.uc_link = &here;
	makecontext(&there, coroutine, 0);
	swapcontext(&here, &there);
}
#else
#define switching abort
#endif

KEPT void left(unsigned path);
KEPT void right(unsigned path);

static inline __attribute__((always_inline)) void turn(unsigned path)
{
	if (path > 1)
		(path & 1 ? left : right)(path / 2);
	for (unsigned i = 0; path == 1 && i < 10000; i++)
		USE(i);
}

KEPT void left(unsigned path)
{
	turn(path);
}

KEPT void right(unsigned path)
{
	turn(path);
}

/* Walks 131,072 distinct paths in turn, and spends about as long again on one more. */
KEPT void many_paths(void)
{
	static unsigned path;

	for (unsigned i = 0; i < rounds / 10000; i++)
		left(1 << 17 | (path++ * 40503 & 0x1ffff));
	hot();
}

KEPT void run(void)
{
	do
		shape();
	while (cpu_seconds() < seconds);
}

KEPT void *in_thread(void *unused)
{
	run();
	return NULL;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*function)(void);
	} shapes[] = {
#define SHAPE(function) {#function, function}
		SHAPE(sorting),   SHAPE(copying),   SHAPE(reading),     SHAPE(through_stub),
		SHAPE(timing),    SHAPE(recursion), SHAPE(page_frames), SHAPE(huge_frame),
		SHAPE(realigned), SHAPE(signalled), SHAPE(switching),   SHAPE(many_paths),
	};
	pthread_t thread;

	if (argc < 3)
		return 2;
	seconds = strtod(argv[2], NULL);
	rounds = seconds > 0 ? 1000000 : 2;
	number = argc > 3 ? strtoul(argv[3], NULL, 10) : 0;
	for (size_t i = 0; i < sizeof(shapes) / sizeof(*shapes); i++) {
		if (strcmp(argv[1], "all") == 0 && shapes[i].function != switching &&
		    shapes[i].function != signalled && shapes[i].function != huge_frame) {
			shape = shapes[i].function;
			run();
		} else if (strcmp(argv[1], shapes[i].name) == 0) {
			shape = shapes[i].function;
			if (!getenv("THREAD"))
				run();
			else if (pthread_create(&thread, NULL, in_thread, NULL) == 0)
				pthread_join(thread, NULL);
		}
	}
	return shape ? 0 : 2;
}
