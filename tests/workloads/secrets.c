/*
 * Usage: secrets ROUNDS. Reads a text and five words, keeps them on its stack and in its registers,
 * and does all that a capture can see, also from frames that lead a walk to those words.
 * Word 0 is where it maps data. Word 4 is no secret: it is where it maps code.
 */
#include <err.h>
#include <linux/futex.h>
#include <spawn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

#define SECRET_WORDS 4
#define PAGE_START(address) ((address) & ~(uint64_t)0xffff)

/* Calls its first argument, with the second for a frame pointer. */
#ifdef __x86_64__
static const uint8_t trampoline[] = {0x55, 0x48, 0x89, 0xf5, 0xff, 0xd7, 0x5d, 0xc3};
#else
static const uint32_t trampoline[] = {0xa9bf7bfd, 0xaa0103fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#endif

static char text[32];
static uint64_t words[SECRET_WORDS], code_address;
static void *volatile leaked;
static char fresh_pages[1 << 18] __attribute__((aligned(1 << 16)));

static char *map_around(uint64_t address, int protection)
{
	if (mmap((void *)PAGE_START(address), 0x20000, PROT_READ | PROT_WRITE | protection,
	         MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == MAP_FAILED)
		err(1, "mmap");
	return (char *)address;
}

KEPT void spin_with_full_registers(void)
{
	uint64_t a = words[0], b = words[1], c = words[2], d = words[3];
	uint64_t e = a, f = b, g = c, h = d, i = a, j = b, k = c, l = d;

	for (unsigned turn = 0; turn < 8000000; turn++)
		__asm__ volatile(""
		                 : "+r"(a), "+r"(b), "+r"(c), "+r"(d), "+r"(e), "+r"(f), "+r"(g),
		                   "+r"(h), "+r"(i), "+r"(j), "+r"(k), "+r"(l));
}

KEPT void work(void)
{
	volatile uint64_t copies[64];
	char *arguments[] = {"true", text, NULL};
	uint32_t lock = (uint32_t)words[1];
	pid_t child;

	for (size_t i = 0; i < 64; i++)
		copies[i] = words[i % SECRET_WORDS];
	memcpy((void *)copies, text, sizeof(text));
	spin_with_full_registers();
	syscall(SYS_getppid, words[0], words[1], words[2], words[3], copies[0], copies[1]);
	syscall(SYS_futex, &lock, FUTEX_WAIT, lock, &(struct timespec){0, 3000000}, words[0],
	        words[1]);
	leaked = memcpy(malloc(1 << 18), text, sizeof(text));
	madvise(fresh_pages, sizeof(fresh_pages), MADV_DONTNEED);
	leaked = memset(fresh_pages, 1, sizeof(fresh_pages));
	if (posix_spawn(&child, "/bin/true", NULL, NULL, arguments, arguments) == 0)
		waitpid(child, NULL, 0);
}

/* More than is copied, so the walk goes on by the kernel's own chain of frame pointers. */
KEPT void work_under_a_huge_frame(void)
{
	volatile uint64_t copies[32768];

	for (size_t i = 0; i < sizeof(copies) / sizeof(*copies); i++)
		copies[i] = words[i % SECRET_WORDS];
	leaked = __builtin_frame_address(0);
	work();
}

KEPT void with_a_false_return_address(uint64_t word, void (*inner)(void))
{
	volatile uint64_t *record = __builtin_frame_address(0);
	uint64_t saved[] = {record[0], record[1]};

	record[0] = record[1] = word;
	inner();
	record[0] = saved[0];
	record[1] = saved[1];
}

KEPT void with_a_false_frame_pointer(uint64_t word)
{
	uint64_t records[] = {(uintptr_t)&records[2], word, word, word};

	((void (*)(void (*)(void), uint64_t *))code_address)(work, records);
}

static uint64_t read_word(void)
{
	char digits[17];

	if (scanf("%16s", digits) != 1)
		errx(2, "too few words");
	return strtoull(digits, NULL, 16);
}

int main(int argc, char **argv)
{
	if (argc != 2 || scanf("%31s", text) != 1)
		return 2;
	for (size_t i = 0; i < SECRET_WORDS; i++)
		words[i] = read_word();
	code_address = read_word();
	memcpy(map_around(words[0], 0), text, sizeof(text));
	char *code = memcpy(map_around(code_address, PROT_EXEC), trampoline, sizeof(trampoline));
	__builtin___clear_cache(code, code + sizeof(trampoline));

	for (long round = strtol(argv[1], NULL, 10); round != 0; round--) {
		uint64_t word = words[(unsigned long)round % SECRET_WORDS];
		work();
		with_a_false_return_address(word, work);
		with_a_false_return_address(word, work_under_a_huge_frame);
		with_a_false_frame_pointer(word);
	}
	return 0;
}
