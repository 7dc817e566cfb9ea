// Usage: probed WHAT COUNT [wait]. Does a known amount of one kind of work, for --event to count.
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <pthread.h>
#include <stdexcept>
#include <sys/socket.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))
#define NO_TAIL_CALL __asm__ volatile("")

static long count;

static double microseconds()
{
	timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

namespace shop
{
KEPT long price(long item)
{
	return 2 * item;
}
} // namespace shop

// As the compiler names a copy whose parameters it has changed.
long discount(long item) __asm__("discount.isra.0");
KEPT long discount(long item)
{
	return item / 10;
}

KEPT void from_cart()
{
	for (long i = 0; i < 3 * count; i++)
		shop::price(100);
}

KEPT void from_search()
{
	for (long i = 0; i < count; i++)
		shop::price(7);
}

// It spins, since a sleep overshoots, and prints what it really took.
KEPT double serve(double length)
{
	double start = microseconds(), now;

	while ((now = microseconds()) < start + length)
		continue;
	return now - start;
}

KEPT void from_cache()
{
	printf("took %.1f\n", serve(1000));
}

KEPT void from_disk()
{
	printf("took %.1f\n", serve(20000));
}

KEPT int check(long number)
{
	if (number % 4 == 0)
		throw std::runtime_error("a multiple of four");
	return 1;
}

static ucontext_t scheduler, fibers[2];
static long turns;

KEPT void take_turn(int fiber)
{
	swapcontext(&fibers[fiber], &scheduler);
	turns++;
}

KEPT void run_fiber(int fiber)
{
	for (long i = 0; i < count; i++)
		take_turn(fiber);
}

KEPT void run_fibers()
{
	static char stacks[2][65536];

	for (int i = 0; i < 2; i++) {
		getcontext(&fibers[i]);
		fibers[i].uc_stack = {stacks[i], 0, sizeof(stacks[i])};
		fibers[i].uc_link = &scheduler;
		makecontext(&fibers[i], (void (*)())run_fiber, 1, i);
	}
	for (long i = 0; i < 2 * (count + 1); i++)
		swapcontext(&scheduler, &fibers[i % 2]);
	printf("turns %ld\n", turns);
}

KEPT void notify()
{
	kill(getpid(), SIGWINCH);
	NO_TAIL_CALL;
}

KEPT void receive(const int *ends, size_t size)
{
	static char bytes[8192];

	if (write(ends[0], bytes, size) < 0 || read(ends[1], bytes, sizeof(bytes)) < 0)
		abort();
}

// Its tail call leads into the C library.
KEPT int nap()
{
	return usleep(2000);
}

KEPT void wipe(char *bytes, size_t size)
{
	memset(bytes, 0, size);
}

static void *call_for_ever(void *)
{
	for (;;)
		shop::price(1);
}

static void step(const char *what, long number)
{
	static int ends[2];

	if (!strcmp(what, "modes")) {
		number % 10 ? from_cache() : from_disk();
	} else if (!strcmp(what, "signals")) {
		notify();
	} else if (!strcmp(what, "clones")) {
		discount(number);
	} else if (!strcmp(what, "naps")) {
		nap();
	} else if (!strcmp(what, "wipes")) {
		static char bytes[1 << 20];
		wipe(bytes, sizeof(bytes));
	} else if (!strcmp(what, "thread")) {
		pthread_t thread;
		pthread_create(&thread, nullptr, call_for_ever, nullptr);
		pthread_join(thread, nullptr);
	} else if (!strcmp(what, "reads")) {
		if (!number)
			socketpair(AF_UNIX, SOCK_DGRAM, 0, ends);
		receive(ends, number % 4 ? 100 : 5000);
	} else if (!strcmp(what, "throws")) {
		try {
			check(number);
		} catch (const std::exception &) {
			puts("caught");
		}
	}
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	count = atol(argv[2]);
	if (argc > 3)
		getchar();
	if (!strcmp(argv[1], "calls")) {
		clock_t start = clock();
		from_cart();
		from_search();
		printf("cpu %f\n", (double)(clock() - start) / CLOCKS_PER_SEC);
	} else if (!strcmp(argv[1], "fibers")) {
		run_fibers();
	} else {
		for (long i = 0; i < count; i++)
			step(argv[1], i);
	}
}
