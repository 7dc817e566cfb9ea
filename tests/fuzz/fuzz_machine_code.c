/* An input is code without rules, for this machine's instruction tracer. */
#include <fcntl.h>

#include "tracing.h"

static void add_seeds(void)
{
	for (int is_stubs = 0; is_stubs < 2; is_stubs++) {
		AUTO(elf_file_destroy) struct elf_file *file = NULL;
		struct elf_section section;

		EXPECT(elf_file_open(open("../samples/plain", O_RDONLY), &file) == 0);
		EXPECT(elf_file_section(file, is_stubs ? ".plt" : ".text", &section));
		add_seed(section.bytes.at, section.bytes.left);
	}
}

FUZZ_TARGET(machine_code, "x86_trace", "code_stub_slot")
