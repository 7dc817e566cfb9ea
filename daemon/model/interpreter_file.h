/* What a runtime has found in a file that may hold its interpreter. */
#pragma once

#include "model/interpreter.h"
#include "model/unwind_rule.h"

/* A function that a stripped file does not name, but that the code around it gives away. */
struct found_function {
	struct elf_addr start;
	const char *name;
};

struct interpreter_file {
	struct interpreter_layout layout; /* Its runtime is the one that looked. */
	bool has_interpreter;
	uint64_t code_shift; /* An address of its code, less the offset in the file. */
	struct found_function functions[4];
	struct unwind_rule loop_rule; /* In the loop's body, for generated code that runs there. */
};
