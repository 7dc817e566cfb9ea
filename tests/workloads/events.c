/* Page faults, new tasks and system calls in known numbers: events WHAT COUNT. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "stopwatch.h"

#define NO_TAIL_CALL __asm__ volatile("")

static long count;

static inline __attribute__((always_inline)) void touch(long pages)
{
	long page = getpagesize();
	char *memory = mmap(NULL, pages * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
	                    -1, 0);

	madvise(memory, pages * page, MADV_NOHUGEPAGE);
	for (long i = 0; i < pages; i++)
		((volatile char *)memory)[i * page] = 1;
	munmap(memory, pages * page);
	NO_TAIL_CALL;
}

UNMERGED void touch_three_parts(void)
{
	touch(3 * count);
}

UNMERGED void *touch_one_part(void *unused)
{
	touch(count);
	return NULL;
}

UNMERGED void *do_nothing(void *unused)
{
	return NULL;
}

UNMERGED void run_thread(void *(*body)(void *))
{
	pthread_t thread;

	pthread_create(&thread, NULL, body, NULL);
	pthread_join(thread, NULL);
	NO_TAIL_CALL;
}

static void faults(void)
{
	struct rusage usage;

	touch_three_parts();
	run_thread(touch_one_part);
	getrusage(RUSAGE_SELF, &usage);
	fprintf(stderr, "faults %ld\n", usage.ru_minflt + usage.ru_majflt);
}

UNMERGED void run_process(const char *program)
{
	pid_t child = fork();

	if (child == 0 && program)
		execl(program, program, "--password=hunter2", NULL);
	if (child == 0)
		_exit(0);
	waitpid(child, NULL, 0);
	NO_TAIL_CALL;
}

static void spawn(void)
{
	for (long i = 0; i < count; i++) {
		run_thread(do_nothing);
		run_thread(do_nothing);
		run_thread(do_nothing);
		run_process(i % 2 ? "/bin/true" : "/no/such/program");
		run_process(NULL);
	}
}

UNMERGED void nap(void)
{
	usleep(100000);
	NO_TAIL_CALL;
}

UNMERGED void make_calls(void)
{
	for (long i = 0; i < count; i++) {
		getppid();
		close(open(i % 4 ? "/dev/null" : "/no/such/file", O_RDONLY));
	}
}

/* Its child makes the same calls. No two run at once, so that every run is alike. */
static void calls(void)
{
	if (fork() == 0) {
		make_calls();
		_exit(0);
	}
	wait(NULL);
	make_calls();
	nap();
}

/* Number 20 is getpid in the 32-bit table, and writev in the 64-bit one. */
static void calls_of_32_bits(void)
{
#ifdef __x86_64__
	for (long i = 0, number; i < count; i++)
		__asm__ volatile("int $0x80" : "=a"(number) : "0"(20L) : "r8", "r9", "r10", "r11");
#endif
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	count = strtol(argv[2], NULL, 10);
	/* With a fourth word, it waits for the end of its input first. */
	while (argc > 3 && getchar() != EOF)
		continue;
	if (strcmp(argv[1], "faults") == 0)
		run_timed(faults);
	else if (strcmp(argv[1], "spawn") == 0)
		run_timed(spawn);
	else if (strcmp(argv[1], "calls32") == 0)
		calls_of_32_bits();
	else
		calls();
	return 0;
}
