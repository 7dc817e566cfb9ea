/*
 * Defines malloc itself, in one of several ways that a macro picks, and leaks known amounts through
 * it. It exits with 1 if anything in it has changed under the profiler.
 */
#include <dlfcn.h>
#include <setjmp.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#include "stopwatch.h"

#define ROUNDS 50
#define REFUSED_SIZE 777777

void *__libc_malloc(size_t size); /* NOLINT(bugprone-reserved-identifier) */
void __libc_free(void *block); /* NOLINT(bugprone-reserved-identifier) */
void *pool_take(size_t size);
#ifndef __clang__
/* Or they are inlined. */
__attribute__((noipa)) void *malloc(size_t size);
__attribute__((noipa)) void free(void *ptr);
#endif

static void *used(void *block)
{
	__asm__ volatile("" : "+r"(block) : : "memory");
	return block;
}

#if defined(POOL) || defined(POINTER) || defined(LATE_POINTER) || defined(SWITCH)
__attribute__((noipa)) void *pool_take(size_t size)
{
	static char pool[16 << 20];
	static size_t taken;

	taken += (size + 15) & ~15UL;
	return pool + sizeof(pool) - taken;
}
#endif

#ifndef POOL
static jmp_buf refusal;
static ucontext_t scheduler, fibers[2];
static int current = -1;

#if defined(FIBERS)
/* As if it waited for the heap's lock. */
void *malloc(size_t size)
{
	if (current >= 0)
		swapcontext(&fibers[current], &scheduler);
	return used(__libc_malloc(size));
}
#elif defined(LONGJMP)
void *malloc(size_t size)
{
	if (size == REFUSED_SIZE)
		longjmp(refusal, 1);
	return used(__libc_malloc(size));
}
#elif defined(CALLER)
/* As a heap checker does, which notes who called. */
void *malloc(size_t size)
{
	Dl_info caller;

	if (!dladdr(__builtin_return_address(0), &caller))
		_exit(1);
	return used(__libc_malloc(size));
}
#elif defined(HEADER)
UNMERGED char *take_with_header(size_t size)
{
	return (char *)__libc_malloc(size + 16) + 16;
}

void *malloc(size_t size)
{
	return used(take_with_header(size));
}
#elif defined(WRAPPER)
void *malloc(size_t size)
{
	return __libc_malloc(size);
}
#elif defined(LIBRARY)
void *malloc(size_t size)
{
	return pool_take(size);
}
#elif defined(POINTER)
void *(*backend)(size_t size) = pool_take;

void *malloc(size_t size)
{
	return backend(size);
}
#elif defined(LATE_POINTER)
void *(*backends[4])(size_t size);

void *malloc(size_t size)
{
	backends[size & 3] = pool_take;
	return ((void *(**)(size_t))used(backends))[size & 3](size);
}
#elif defined(SWITCH)
void *malloc(size_t size)
{
	static volatile int classes[6];
	void *block = pool_take(size);

	switch (size / 1000 % 8) {
	case 0:
		return classes[0] += 3, block;
	case 1:
		return classes[1] *= 5, block;
	case 2:
		return classes[2] ^= 7, block;
	case 3:
		return classes[3] |= 9, block;
	case 4:
		return classes[4] -= 2, block;
	case 5:
		return classes[5] &= 6, block;
	default:
		abort();
	}
}
#elif defined(DATA)
/* Bytes that read as a return and as a jump: in an operand, in a table, and after a last call. */
extern const unsigned char table[8];
#ifdef BARE
#define CFI(directive)
#else
#define CFI(directive) directive "\n"
#endif
__asm__(".text\n.globl malloc\n.type malloc, @function\nmalloc:\n" CFI(".cfi_startproc") /**/
        "mov $0xc3c3c3c3, %eax\n"
        "lea table(%rip), %rcx\n"
        "cmp (%rcx), %eax\n"
        "push %rbx\n" CFI(".cfi_def_cfa_offset 16") /**/
        "jne 1f\n"
        "call __libc_malloc@PLT\n"
        "pop %rbx\n" CFI(".cfi_def_cfa_offset 8") /**/
        "ret\n"
        "1: call abort@PLT\n"
        "table: .byte 0xc3, 0xc3, 0xc3, 0xc3, 0xff, 0xe0, 0xc3, 0xc3\n" CFI(".cfi_endproc") /**/
        ".size malloc, . - malloc\n");
#endif

void free(void *ptr)
{
#if defined(HEADER)
	__libc_free(ptr ? (char *)ptr - 16 : NULL);
#elif defined(FIBERS) || defined(LONGJMP) || defined(CALLER) || defined(WRAPPER) || defined(DATA)
	__libc_free(ptr);
#endif
}

UNMERGED void leak(void)
{
	used(malloc(1000));
}

UNMERGED void keep_and_free(void)
{
	free(used(malloc(3000)));
}

UNMERGED void be_refused(void)
{
	if (!setjmp(refusal))
		used(malloc(REFUSED_SIZE));
}

/* From deeper in the stack than a call that was left. */
UNMERGED void leak_more(void)
{
	volatile char room[512];

	used(malloc(2000));
	used((void *)room);
}

static void first(void)
{
	for (int i = 0; i < ROUNDS; i++)
		leak();
}

static void second(void)
{
	for (int i = 0; i < ROUNDS; i++) {
#ifdef LONGJMP
		be_refused();
#endif
		leak_more();
		keep_and_free();
	}
}

UNMERGED void run_fibers(void)
{
	static char stacks[2][65536];

	for (int i = 0; i < 2; i++) {
		getcontext(&fibers[i]);
		fibers[i].uc_stack = (stack_t){stacks[i], 0, sizeof(stacks[i])};
		fibers[i].uc_link = &scheduler;
		makecontext(&fibers[i], i ? second : first, 0);
	}
	for (int turn = 0; turn <= 2 * ROUNDS; turn++)
		for (current = turn > ROUNDS; current < 2; current++)
			swapcontext(&scheduler, &fibers[current]);
	current = -1;
}

/* With an argument it first makes a call for each byte of its input. */
int main(int argc, char **argv)
{
	if (argc > 1) {
		char byte;
		while (read(STDIN_FILENO, &byte, 1) > 0)
			used(malloc(16));
	}
#ifdef FIBERS
	run_fibers();
#else
	first();
	second();
#endif
#ifdef DATA
	return memcmp(table, "\xc3\xc3\xc3\xc3\xff\xe0\xc3\xc3", sizeof(table)) != 0;
#else
	return 0;
#endif
}
#endif
