/*
 * Usage: moved_code HOW CODE SECONDS [CHILDREN]. Puts other memory in the place of its own code, as
 * huge-page loaders do, and spins there under main;outer;hot.
 *   HOW       mmap, mremap, memfd, or hugetlb if it was built with that ALIGNMENT
 *   CODE      same; or other, which turns the page of `hot` into a different loop
 *   CHILDREN  after a line of input it forks that many, one at a time, to do the spinning
 */
#include <err.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

#ifndef ALIGNMENT
#define ALIGNMENT 65536
#endif
#define QUOTE(text) #text
#define TEXT_OF(macro) QUOTE(macro)

/* Counts its argument down. */
#ifdef __x86_64__
static const uint8_t other_loop[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
#else
static const uint32_t other_loop[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};
#endif

extern char __start_moved[], __stop_moved[];

#define MOVED_CODE __attribute__((section("moved"), aligned(ALIGNMENT))) KEPT

MOVED_CODE void hot(unsigned long rounds)
{
	for (unsigned long i = 0; i < rounds; i++)
		__asm__ volatile("" : "+r"(i));
}

MOVED_CODE void outer(double seconds)
{
	while (cpu_seconds() < seconds)
		hot(1000000);
}

/* Keeps what follows the section out of the pages that are moved. */
__asm__(".pushsection moved, \"ax\", @progbits\n.subsection 1\n.balign " TEXT_OF(
	ALIGNMENT) "\n.popsection");

static void *checked(void *memory)
{
	if (memory == MAP_FAILED)
		err(1, "mapping");
	return memory;
}

static void move_code(const char *how, const char *code)
{
	char *start = __start_moved;
	size_t size = __stop_moved - start;
	char *copy = checked(
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));

	madvise(copy, size, MADV_HUGEPAGE);
	memcpy(copy, start, size);
	if (strcmp(code, "other") == 0)
		memcpy(copy + ((char *)hot - start), other_loop, sizeof(other_loop));
	if (strcmp(how, "mremap") == 0) {
		mprotect(copy, size, PROT_READ | PROT_EXEC);
		checked(mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start));
	} else if (strcmp(how, "memfd") == 0) {
		int fd = memfd_create("text", 0);
		if (write(fd, copy, size) != (ssize_t)size)
			err(1, "memfd");
		checked(mmap(start, size, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, fd, 0));
	} else {
		int huge = strcmp(how, "hugetlb") == 0 ? MAP_HUGETLB : 0;
		checked(mmap(start, size, PROT_READ | PROT_WRITE,
		             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | huge, -1, 0));
		madvise(start, size, MADV_HUGEPAGE);
		memcpy(start, copy, size);
		mprotect(start, size, PROT_READ | PROT_EXEC);
	}
	__builtin___clear_cache(start, start + size);
}

int main(int argc, char **argv)
{
	if (argc < 4)
		return 2;
	double seconds = strtod(argv[3], NULL);
	move_code(argv[1], argv[2]);
	if (argc == 4) {
		outer(seconds);
		return 0;
	}
	puts("moved");
	fflush(stdout);
	getchar();
	for (long left = strtol(argv[4], NULL, 10); left > 0; left--) {
		if (fork() == 0) {
			outer(seconds);
			_exit(0);
		}
		wait(NULL);
	}
	puts("done");
	fflush(stdout);
	getchar();
	return 0;
}
