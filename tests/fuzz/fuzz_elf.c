/* A whole file, as the collector uses it. */
#include "binaries.h"
#include "binary/code/returns.h"
#include "binary/elf/elf_file.h"
#include "binary/elf/thread_local.h"
#include "runtime/recognition.h"

static void check_section(struct binary *binary, const struct elf_file *file, const char *name)
{
	struct elf_section section;

	if (!elf_file_section(file, name, &section))
		return;
	for (uint64_t part = 1; part < 4; part++)
		check_address(binary, section.header.sh_addr + section.header.sh_size / 4 * part);
}

static void find_returns(struct binary *binary, struct elf_addr entry)
{
	AUTO_INTERN struct intern imports = {0};
	struct returns found = {&imports};

	binary_find_returns(binary, &entry, 1, &found);
	free(found.exits.items);
}

static void check_function(void *binary, const char *name, struct elf_addr entry,
                           enum function_kind kind)
{
	struct returns found = {0};

	touch(name, strlen(name));
	binary_go_call_start(binary, entry);
	binary_go_returns(binary, entry, &found);
	free(found.exits.items);
}

static bool run(struct cursor input)
{
	AUTO(binary_destroy) struct binary *binary = NULL;
	AUTO(elf_file_destroy) struct elf_file *file = NULL;
	struct elf_addr address;
	struct file_offset offset;

	if (binary_open(input_file(input), &binary) < 0)
		return false;
	EXPECT(elf_file_open(dup(binary_fd(binary)), &file) == 0);
	check_section(binary, file, ".plt");
	check_section(binary, file, ".text");
	binary_thread_local(binary, "errno");
	binary_visit_functions(binary, &(struct debug_search){"sample", -1, .is_off = true},
	                       check_function, binary);
	if (binary_find_symbol(binary, "main", &address, NULL)) {
		check_address(binary, address.v + 1);
		find_returns(binary, address);
	}
	if (binary_offset_of(binary, (struct elf_addr){file->header.e_entry}, &offset))
		EXPECT(binary_address_of(binary, offset, &address));
	for (size_t i = 0; i < RUNTIME_COUNT; i++)
		if (runtimes[i]->identify)
			runtime_identify(i, binary, 0);
	EXPECT(binary_memory(binary) < 64 * MIB);
	binary_release_pages(binary);
	return check_address(binary, file->header.e_entry + 8) != UNWIND_NO_RULES;
}

static void add_seeds(void)
{
	add_sample_seed("plain");
	add_sample_seed("debug-frame");
	add_sample_seed("no-sections");
	add_sample_seed("packed");
}

FUZZ_TARGET(elf, "cfi_rule", "symbol_table_covering")
