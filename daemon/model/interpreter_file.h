/* What a runtime has found in a file that may hold its interpreter. */
#pragma once

#include "model/interpreter.h"
#include "model/unwind_rule.h"

/* A function that has no symbol in a stripped file, and was identified by the code around it. */
struct found_function {
	struct elf_addr start;
	const char *name;
};

struct interpreter_file {
	struct interpreter_layout layout; /* Its `runtime` is the one that searched the file. */
	bool has_interpreter;
	uint64_t code_shift; /* For its code: the ELF address minus the file offset. */
	struct found_function functions[4];
	/* The unwind rule inside the interpreter's loop, for JIT code that runs in that frame. */
	struct unwind_rule loop_rule;
};
