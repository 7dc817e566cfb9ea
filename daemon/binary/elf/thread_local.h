/* How a file reaches an exported thread-local variable. */
#pragma once

#include "binary/elf/elf_file.h"

struct thread_local_access {
	enum {
		ACCESS_NONE,
		ACCESS_FIXED, /* An executable's own: `offset` is from the thread pointer. */
		/* The loader has filled in `slot`: */
		ACCESS_OFFSET, /* with that offset; */
		/* with a function, then that offset or a pointer to an ACCESS_MODULE pair; */
		ACCESS_DESCRIPTOR,
		ACCESS_MODULE, /* with a module's number, and the offset in its block. */
	} kind;
	int64_t offset;
	struct elf_addr slot;
};

struct thread_local_access thread_local_find(const struct elf_file *file, const char *name);
/* Turns an offset in an executable's own TLS block into an offset from the thread pointer. */
int64_t thread_local_offset(const struct elf_file *file, const GElf_Phdr *block, uint64_t offset);
