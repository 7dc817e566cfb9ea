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
	uint32_t inline_values, inline_tree; /* The values are 0 if nothing was inlined. */
};

void go_table_init(struct go_table *table, const struct elf_file *file);
bool go_table_find(const struct go_table *table, struct elf_addr at, struct go_function *ret);
bool go_table_line(const struct go_table *table, struct elf_addr at, struct cursor *ret_file,
                   uint32_t *ret_line);

/* The data that holds the trees of inlined calls. Finding it may take a scan of the file. */
struct cursor go_table_function_data(const struct go_table *table, const struct elf_file *file);
/* If `at` is in an inlined function: its name, and an address that has the position of its call. */
bool go_table_inlined(const struct go_table *table, struct cursor function_data, struct elf_addr at,
                      struct cursor *ret_name, struct elf_addr *ret_call);

/* It follows from the frame's size, and from how Go's runtime switches stacks. */
struct unwind_rule go_rule(const struct elf_file *file, const struct go_function *function,
                           struct elf_addr at);
