/* Finds the files of a module that was profiled earlier. A file must match by build id. */
#pragma once

#include "binary/binary.h"
#include "binary/elf/elf_file.h"
#include "debuginfo/debuginfod.h"
#include "options/option.h"

#define MAX_PIDS_FOR_A_MODULE 32

/* Containers can share a root folder and still differ in what is mounted beneath it. */
struct root_identity {
	uint64_t mount, inode; /* Zeroes if it cannot be read. */
};

struct root_identity root_identity(int folder, const char *path);

/* One process for each root, listed when a search first needs them. */
struct running_roots {
	bool is_listed;
	size_t count;
	uint32_t pids[512];
};

/* Where to look. */
struct places {
	const char *root; /* Stands for the profiled machine's root folder. NULL for none. */
	struct text_list debug_folders;
	/* If not NULL, the profile is this machine's, so look beneath its processes' roots. */
	struct running_roots *running;
	struct debuginfod *server; /* NULL for none. */
};

struct wanted_module {
	const char *path, *build_id;
	const uint32_t *pids; /* Processes that had the module mapped. */
	size_t pid_count;
};

/* Any may be NULL. */
struct module_files {
	struct elf_file *code; /* The binary that ran, or another copy without DWARF. */
	struct elf_file *dwarf;
	struct elf_file *shared; /* What dwz moved out of `dwarf`. */
	int root; /* A root folder in which the module's path still has this build, or -1. */
	struct binary *tables[2]; /* Symbols of `code` and `dwarf`, opened on first use. */
};

/* Use it inside GUARD_MAPPINGS. */
void places_search(const struct places *places, const struct wanted_module *module,
                   struct module_files *ret);
void module_files_deinit(struct module_files *files);

/*
 * A hash that changes whenever a file with a symbol table does. 0 if no file has one, and then they
 * can name nothing that the collector could not.
 */
uint64_t module_files_identity(const struct module_files *files);
/* False if they have no name for the address. `path` is the module's. */
bool module_files_name(struct module_files *files, const char *path, uint64_t address,
                       struct binary_name *ret);
