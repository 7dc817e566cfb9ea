/* Go's own table of functions (.gopclntab, Go 1.18 and later), which stripping leaves in place. */
#pragma once

#include "base/unwind_rule.h"
#include "binary/elf_file.h"

/* Views of the file, and nothing on the heap. */
struct go_table {
	uint64_t function_count; /* 0 if the file has no table. */
	uint64_t text_start;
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
};

void go_table_init(struct go_table *table, const struct elf_file *file);
bool go_table_find(const struct go_table *table, struct elf_addr at, struct go_function *ret);
bool go_table_line(const struct go_table *table, struct elf_addr at, struct cursor *ret_file,
                   uint32_t *ret_line);
