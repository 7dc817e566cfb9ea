/* Which runtime a file, a function or a frame belongs to. */
#pragma once

#include "runtime/runtime.h"

uint8_t runtime_owning(const char *path);

struct runtime_code {
	uint8_t runtime;
	uint8_t role; /* enum code_role */
};

/* For a function in an ELF file. It may correct the rule. */
struct runtime_code runtime_classify(const char *function, struct unwind_rule *rule);
/* Has a runtime look at a file. Blocks. */
struct interpreter_file runtime_identify(uint8_t runtime, struct binary *binary, uint64_t shift);
/* For `identify`: notes a loop, its cold part and its unwind rule. Gives its largest callee. */
struct elf_addr runtime_note_loop(struct binary *binary, struct elf_addr loop, const char *name,
                                  struct interpreter_file *file);
/* The name of the function around `at`, if it is one that `identify` has found; or NULL. */
const char *runtime_found_function(struct binary *binary, const struct interpreter_file *file,
                                   struct elf_addr at);
struct runtime_code runtime_classify_unnamed(const char *path, const struct unwind_rule *rule);

/* How strongly a frame shows that its stack runs a runtime's code, weakest first. */
enum runtime_sign {
	SIGN_NONE,
	SIGN_FILE,
	SIGN_ENTRY,
	SIGN_LOOP,
};

struct runtime_frame {
	uint8_t runtime : 6;
	uint8_t sign : 2;
};

struct runtime_frame runtime_of_frame(const char *function, const char *path);
