/* The names of a file's functions, from every source in turn. Each is loaded at its first use. */
#pragma once

#include "binary/binary.h"
#include "binary/cfi/cfi.h"
#include "binary/go/go_table.h"

struct names;

struct names *names_create(const struct elf_file *file); /* Borrows `file`. */
void names_destroy(struct names *names); /* NULL is fine. */

/* `cfi` and `go` are those of the same file. */
void names_find(struct names *names, struct cfi *cfi, const struct go_table *go,
                const struct debug_search *search, struct elf_addr at, struct binary_name *ret);
/* Cuts a range within one CFI entry down to what has the name just found. False for a stub. */
bool names_narrow(struct names *names, struct elf_addr at, struct elf_range *range);
bool names_find_symbol(const struct names *names, const char *name, struct elf_addr *ret,
                       uint64_t *ret_size);
/* "libfoo.so+0x1a40", for code without a name. */
void names_place(const char *path, struct elf_addr at, enum gap_reason gap,
                 struct binary_name *ret);

const struct elf_file *names_debug_file(const struct names *names); /* NULL if none is open. */
struct elf_file *names_take_debug_file(struct names *names); /* Just before names_destroy. */

size_t names_memory(const struct names *names);
void names_release_pages(const struct names *names);
