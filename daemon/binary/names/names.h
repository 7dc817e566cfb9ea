/* The names of a file's functions, from every source in turn. Each is loaded at its first use. */
#pragma once

#include "binary/binary.h"
#include "binary/cfi/cfi.h"
#include "binary/go/go_table.h"
#include "binary/names/symbol_table.h"

/* From the cheapest to the costliest. */
enum name_source {
	SOURCE_FULL,
	SOURCE_DYNAMIC,
	SOURCE_DEBUG_FILE,
	SOURCE_PACKED,
	SOURCE_COUNT
};

struct names {
	const struct elf_file *file;
	struct cfi *cfi;
	struct symbol_table tables[SOURCE_COUNT];
	struct elf_file *debug_file, *packed;
	int debug_status, packed_status;
	int64_t next_search;
	bool packed_tried;
	bool language_tried, is_ada;
	int slow_symbols;
	struct {
		uint64_t start, size;
	} stubs[4];
};

struct names *names_create(const struct elf_file *file, struct cfi *cfi); /* Borrows both. */
void names_destroy(struct names *names); /* NULL is fine. */

/* `go` is the Go table of the same file. */
void names_find(struct names *names, const struct go_table *go, const struct debug_search *search,
                struct elf_addr at, struct binary_name *ret);
/* Narrows a range in one CFI entry to the part with the name just found. False for a PLT stub. */
bool names_narrow(struct names *names, struct elf_addr at, struct elf_range *range);
bool names_find_symbol(const struct names *names, const char *name, struct elf_addr *ret,
                       uint64_t *ret_size);
bool names_find_export(const struct names *names, const char *name, struct elf_addr *ret);
void names_visit(struct names *names, const struct go_table *go, const struct debug_search *search,
                 function_visitor *visit, void *context);
/* "libfoo.so+0x1a40", for code without a name. */
void names_place(const char *path, struct elf_addr at, enum gap_reason gap,
                 struct binary_name *ret);

size_t names_memory(const struct names *names);
