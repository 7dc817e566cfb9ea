/* The instructions by which calls of some functions can end. */
#pragma once

#include "binary/cfi/cfi.h"
#include "model/uprobe.h"

/* Starts zeroed but for `imports`. The caller frees `exits`. */
struct returns {
	struct intern *imports; /* Gets the names of the tail calls that lead to other files. */
	struct function_exits exits;
	/* The initial targets of some indirect jumps, from the file. Their exits are included. */
	struct elf_addr targets[16];
	size_t target_count;
	bool is_partial; /* Some of the code could not be decoded, or there was too much. */
};

/*
 * Follows branches, switches and tail calls from each entry. A breakpoint anywhere but at the start
 * of an instruction corrupts a program, so bytes that may be data are never followed.
 */
void returns_find(const struct elf_file *file, struct cfi *cfi, const struct elf_addr *entries,
                  size_t count, struct returns *ret);
