/* Go's own table of functions (.gopclntab, Go 1.18 and later), which stripping leaves in place. */
#pragma once

#include "binary/elf/elf_file.h"
#include "model/unwind_rule.h"

/* Views of the file, and nothing on the heap. */
struct go_table {
	uint64_t function_count; /* 0 if the file has no table. */
	uint64_t address, text_start;
	uint8_t instruction_size;
	bool has_start_lines; /* Since Go 1.20. */
	struct cursor names, units, files, values, functions;
};

/* The function that covers an address, and its state there. */
struct go_function {
	uint64_t entry;
	struct cursor name;
	int32_t frame_size;
	bool switches_stack;
	uint32_t file_values, line_values, unit;
	uint32_t start_line; /* 0 before Go 1.20. */
	uint32_t inline_values, inline_tree; /* `inline_values` is 0 if nothing was inlined. */
};

void go_table_init(struct go_table *table, const struct elf_file *file);
bool go_table_find(const struct go_table *table, struct elf_addr at, struct go_function *ret);
struct elf_addr go_table_entry(const struct go_table *table, uint64_t index);
/* A function's entry, or 0. The search is linear: only the runtime's, listed first, are quick. */
struct elf_addr go_table_named(const struct go_table *table, const char *name);
/* A pointer in the file's data, which may be left for the loader to fill in. */
uint64_t go_pointer_at(const struct elf_file *file, uint64_t address);

/* The data that holds the trees of inlined calls. Finding it may take a scan of the file. */
struct cursor go_table_function_data(const struct go_table *table, const struct elf_file *file);

#define MOST_GO_PLACES 65

struct go_place {
	struct elf_addr at; /* An address that has this position. */
	struct cursor name, file;
	uint32_t line, start_line;
};

/* The function at an address, and then each that it is inlined into. Gives how many. */
size_t go_table_places(const struct go_table *table, struct cursor function_data,
                       struct elf_addr at, struct go_place ret[MOST_GO_PLACES]);

/* The unwind rule, from the frame's size and from how Go's runtime switches stacks. */
struct unwind_rule go_rule(const struct elf_file *file, const struct go_function *function,
                           struct elf_addr at);
