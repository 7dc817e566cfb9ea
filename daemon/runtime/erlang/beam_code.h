/* The modules, functions and lines of an Erlang VM, read from its memory. */
#pragma once

#include "runtime/erlang/erlang_layout.h"
#include "runtime/runtime.h"
#include "runtime/vm_memory.h"

/* The VM keeps this many versions of its module list, since it loads code while other code runs. */
#define CODE_INDEXES 3

struct module_range {
	uint64_t start, end;
};

struct beam {
	uint16_t release;
	const struct erlang_layout *at;
	uint64_t atoms, range_lists;
	VECTOR(struct module_range) ranges[CODE_INDEXES];
};

/* NULL for a release that is not known. */
const struct erlang_layout *beam_layout_of(unsigned release);

/* Searches the VM's variables for the atom table and module lists, which seldom have symbols. */
void beam_find_tables(struct beam *beam, const struct process_memory *memory,
                      struct module_range variables, uint64_t atoms_title);
/* Reads the lists again. True if a module has been purged since the last time. */
bool beam_read_ranges(struct beam *beam, const struct process_memory *memory);

/* Whether `at` is in the shared code that the VM generates before it loads any module. */
bool beam_is_shared_code(const struct beam *beam, uint64_t at);

/* Whether `entry` is normal_exit, the function at the root of each Erlang process's stack. */
bool beam_is_normal_exit(const struct beam *beam, struct vm_memory *vm, uint64_t entry);

struct beam_function {
	uint64_t module, identity;
};

/* "cart:total/1", with its file and line. False outside any module. */
bool beam_describe(const struct beam *beam, struct vm_memory *vm, uint64_t at,
                   struct code_description *description, struct beam_function *ret);
