/*
 * Generates code at known addresses, and announces it as its arguments say. It has a /tmp of its
 * own. Slot N is 0x100 bytes at 0x10000000 + N * 0x100. The arguments are steps, done in order:
 *   memory KIND            map the code: anonymous, shared, memfd or file
 *   run SLOT SECONDS       spin there
 *   append TEXT, write TEXT    add to the perf map, or rewrite it in place
 *   load SLOT NAME, move SLOT SLOT    add a record to a jitdump
 *   grow SECONDS           spin in slot 0, while 10,000 lines a second name other addresses
 *   user ID                become that user
 *   wait                   print a line, and read one
 */
#include <err.h>
#include <fcntl.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <unistd.h>

#include "burn.h"

#define BASE 0x10000000UL
#define SLOT 0x100
#define SIZE 4096

/* Each keeps a frame pointer, and counts its argument down. */
#ifdef __x86_64__
static const uint8_t loop[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3};
#else
static const uint32_t loop[] = {0xa9bf7bfd, 0x910003fd, 0xf1000400,
                                0x54ffffe1, 0xa8c17bfd, 0xd65f03c0};
#endif

static char *code;

static long checked(long result, const char *what)
{
	if (result < 0)
		err(1, "%s", what);
	return result;
}

static void map_code(const char *kind)
{
	int flags = strcmp(kind, "anonymous") == 0 ? MAP_PRIVATE : MAP_SHARED;
	int fd = -1;

	if (strcmp(kind, "memfd") == 0)
		fd = memfd_create("doublemapper", 0);
	else if (strcmp(kind, "file") == 0)
		fd = open("/tmp/code", O_RDWR | O_CREAT, 0700);
	if (fd >= 0)
		checked(ftruncate(fd, SIZE), "ftruncate");
	code = mmap((void *)BASE, SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
	            flags | MAP_FIXED | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
	if (code == MAP_FAILED)
		err(1, "mmap");
	for (int at = 0; at < SIZE; at += SLOT)
		memcpy(code + at, loop, sizeof(loop));
	__builtin___clear_cache(code, code + SIZE);
}

KEPT void run(long slot, double seconds)
{
	if (!code)
		map_code("anonymous");
	for (double end = cpu_seconds() + seconds; cpu_seconds() < end;)
		((void (*)(long))(code + slot * SLOT))(1000000);
}

static void add_to_map(const char *text, int flags)
{
	char path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	int fd = checked(open(path, O_WRONLY | O_CREAT | flags, 0644), path);
	checked(write(fd, text, strlen(text)), path);
	close(fd);
}

static void grow(double seconds)
{
	char line[64];

	for (long count = 0; count < seconds * 10000; count++) {
		snprintf(line, sizeof(line), "%lx 40 filler_%ld\n",
		         2 * BASE + random() % 1000000 * 64, count);
		add_to_map(line, O_APPEND);
		if (count % 100 == 0)
			run(0, 0.01);
	}
}

static int open_dump(void)
{
	const uint32_t header[10] = {0x4A695444, 1, sizeof(header), 0, 0, getpid()};
	char path[64];

	snprintf(path, sizeof(path), "/tmp/jit-%d.dump", getpid());
	int fd = checked(open(path, O_RDWR | O_CREAT, 0644), path);
	checked(write(fd, header, sizeof(header)), path);
	if (mmap(NULL, SIZE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED)
		err(1, "mmap");
	return fd;
}

static void add_to_dump(uint32_t kind, const uint64_t *fields, size_t size, const char *name)
{
	static int fd;
	size_t name_size = name ? strlen(name) + 1 : 0;
	struct timespec now;

	fd = fd ?: open_dump();
	clock_gettime(CLOCK_MONOTONIC, &now);
	const uint64_t head[] = {kind | (16 + size + name_size + (name ? SLOT : 0)) << 32,
	                         now.tv_sec * 1000000000ULL + now.tv_nsec};
	checked(write(fd, head, sizeof(head)), "write");
	checked(write(fd, fields, size), "write");
	if (name) {
		checked(write(fd, name, name_size), "write");
		checked(write(fd, (char[SLOT]){0}, SLOT), "write");
	}
}

static uint64_t address_of(const char *slot)
{
	return BASE + strtoul(slot, NULL, 10) * SLOT;
}

/* Gives the number of arguments that it took. */
KEPT int step(const char *verb, char **rest)
{
	if (strcmp(verb, "run") == 0) {
		run(strtol(rest[0], NULL, 10), strtod(rest[1], NULL));
		return 2;
	}
	if (strcmp(verb, "load") == 0) {
		const uint64_t fields[] = {0, address_of(rest[0]), address_of(rest[0]), SLOT, 0};
		add_to_dump(0, fields, sizeof(fields), rest[1]);
		return 2;
	}
	if (strcmp(verb, "move") == 0) {
		const uint64_t fields[] = {0, 0, address_of(rest[0]), address_of(rest[1]), SLOT, 0};
		add_to_dump(1, fields, sizeof(fields), NULL);
		return 2;
	}
	if (strcmp(verb, "wait") == 0) {
		checked(write(STDOUT_FILENO, "\n", 1), "write");
		getchar();
		return 0;
	}
	if (strcmp(verb, "memory") == 0)
		map_code(rest[0]);
	else if (strcmp(verb, "grow") == 0)
		grow(strtod(rest[0], NULL));
	else if (strcmp(verb, "user") == 0)
		checked(setuid(strtoul(rest[0], NULL, 10)), "setuid");
	else
		add_to_map(rest[0], strcmp(verb, "append") == 0 ? O_APPEND : O_TRUNC);
	return 1;
}

int main(int count, char **arguments)
{
	checked(unshare(CLONE_NEWNS), "unshare");
	checked(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), "mount");
	checked(mount("tmpfs", "/tmp", "tmpfs", 0, NULL), "mount");
	for (int at = 1; at < count; at++)
		at += step(arguments[at], arguments + at + 1);
	return 0;
}
