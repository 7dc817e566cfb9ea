/*
 * One ELF symbol table. Its index takes 16 bytes for each function; names stay in the file. Where
 * max_memory has no room for that, it holds only the functions around the last address asked for.
 */
#pragma once

#include "binary/elf/gnu_hash.h"

struct symbol_table {
	const struct elf_file *file;
	struct cursor symbols, strings;
	struct gnu_hash hash; /* Only .dynsym may have one. */
	bool is_32_bit;
	bool corrupt;
	bool indexed;
	uint64_t first, last; /* The addresses that the index answers for. */
	struct indexed_function *functions;
	size_t function_count;
};

struct symbol {
	uint64_t address, size;
	uint8_t type, binding;
	bool defined;
	struct cursor name;
};

/* `type` is SHT_SYMTAB or SHT_DYNSYM. A table that the file lacks is empty. Borrows `file`. */
void symbol_table_init(struct symbol_table *table, const struct elf_file *file, uint32_t type);
void symbol_table_deinit(struct symbol_table *table);
size_t symbol_table_memory(const struct symbol_table *table);

bool symbol_table_get(const struct symbol_table *table, size_t index, struct symbol *ret);
bool symbol_table_find(const struct symbol_table *table, const char *name, struct symbol *ret);

/* The innermost function whose stated size covers `at`, by its most public name. */
bool symbol_table_covering(struct symbol_table *table, struct elf_addr at, struct symbol *ret);
/* The last one to start at or before `at`, whatever its size: assembly often states none. */
bool symbol_table_preceding(struct symbol_table *table, struct elf_addr at, struct symbol *ret);
/* Narrows `range` to where the two functions above answer as they did for `at`. Loads nothing. */
void symbol_table_narrow(struct symbol_table *table, struct elf_addr at, struct elf_range *range);
