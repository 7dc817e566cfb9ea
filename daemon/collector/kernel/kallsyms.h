/* The kernel's function names, as /proc/kallsyms and /proc/modules listed them at one moment. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define KERNEL_NAME_SIZE 512
#define KERNEL_MODULE_SIZE 64

struct kernel_name {
	char function[KERNEL_NAME_SIZE];
	char module[KERNEL_MODULE_SIZE]; /* "[kernel]", "[bpf]", or a module's name in brackets. */
	uint64_t start, end;
};

struct kallsyms;

/* Never NULL; it is empty if the addresses are hidden. `modules` is the text of /proc/modules. */
struct kallsyms *kallsyms_read(FILE *file, const char *modules);
void kallsyms_destroy(struct kallsyms *symbols); /* NULL is fine. */

size_t kallsyms_count(const struct kallsyms *symbols);
/* Whether the address lies in the kernel's own image, which never changes. */
bool kallsyms_is_core(const struct kallsyms *symbols, uint64_t address);
/* Cheaper than finding its name. 0 if no function holds the address. */
uint64_t kallsyms_function_start(const struct kallsyms *symbols, uint64_t address);
bool kallsyms_find(const struct kallsyms *symbols, uint64_t address, struct kernel_name *ret);

/* Kernel functions that show what a task was doing, for when the sampler cannot tell. */
enum landmark {
	LANDMARK_NONE,
	LANDMARK_EXEC,
	LANDMARK_EXIT,
	LANDMARK_SOFTIRQ
};

bool kallsyms_passes(const struct kallsyms *symbols, enum landmark landmark,
                     const uint64_t *callchain, size_t depth);
