/* The body of the targets for instruction tracers. It calls whichever the includer has named. */
#pragma once

#include "binaries.h"
#include "binary/code/code.h"

#define PLACES 12

static inline bool run(struct cursor input)
{
	AUTO(elf_file_destroy) struct elf_file *file = NULL;
	const struct elf_addr start = {TEXT_ADDRESS};
	bool is_inferred = false;

	EXPECT(elf_file_open(file_with(input, NULL), &file) == 0);
	/* Of x86 code, every other size is read as 32-bit. */
	file->header.e_ident[EI_CLASS] = input.left % 2 ? ELFCLASS32 : ELFCLASS64;
	for (size_t place = 0; place <= PLACES; place++) {
		struct elf_addr at = {start.v + input.left * place / PLACES}, slot;
		struct unwind_rule rule;

		code_is_signal_return(file, at, &rule.cfa_offset);
		code_precedes_context_start(file, at);
		code_starts_thread(file, at);
		code_precedes_frame_pointer(file, start, at);
		code_function_covers(file, start, at);
		code_stub_slot(file, start, at, &slot);
		code_step_at(file, at);
		code_resumes_after_call(file, at);
		if (code_infer_rule(file, at, &rule)) {
			check_registers(&rule);
			is_inferred = true;
		}
	}
	return is_inferred;
}
