/* Finds the files of a module that was profiled earlier. Only its build id proves a file right. */
#pragma once

#include "base/option.h"
#include "binary/elf_file.h"
#include "debuginfo/debuginfod.h"

/* Where to look. */
struct places {
	const char *root; /* Stands for the profiled machine's root folder. NULL for none. */
	struct text_list debug_folders;
	bool in_processes; /* The profile is this machine's, so look beneath its processes' roots.
	                    */
	struct debuginfod *server; /* NULL for none. */
};

struct wanted_module {
	const char *path, *build_id;
	const uint32_t *pids; /* That ran it. */
	size_t pid_count;
};

/* Any may be NULL. */
struct module_files {
	struct elf_file *code; /* As it ran, or some other copy without DWARF. */
	struct elf_file *dwarf;
	struct elf_file *shared; /* What dwz moved out of `dwarf`. */
};

/* Use it inside GUARD_MAPPINGS. */
void places_search(const struct places *places, const struct wanted_module *module,
                   struct module_files *ret);
void module_files_deinit(struct module_files *files);
