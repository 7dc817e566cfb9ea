#include "sample/bpf_walks.h"

#include <elf.h>

#include "base/memory.h"
#include "base/text.h"

#define WALK_NAME(name) [RUNTIME_##name] = #name,
#define BIT_IF_ENTRY(name)                                           \
	| (uint32_t)(text_equal(symbol, "ember_" #name "_walk") ||   \
	             text_equal(symbol, "ember_" #name "_describe")) \
			<< RUNTIME_##name

const char *const walk_names[RUNTIME_COUNT] = {RUNTIMES(RUNTIME_LEFT_OUT, WALK_NAME)};

/* The bit of the runtime whose walk is entered by this function, or 0. */
static uint32_t runtime_entered_by(const char *symbol)
{
	return 0 RUNTIMES(RUNTIME_LEFT_OUT, BIT_IF_ENTRY);
}

static void redirect_calls(char *object, const Elf64_Shdr *sections, const Elf64_Shdr *relocations,
                           uint32_t runtimes)
{
	const Elf64_Shdr *table = &sections[relocations->sh_link];
	const Elf64_Sym *symbols = (const Elf64_Sym *)(object + table->sh_offset);
	const char *names = object + sections[table->sh_link].sh_offset;
	Elf64_Rel *calls = (Elf64_Rel *)(object + relocations->sh_offset);
	size_t stub = table->sh_size / sizeof(*symbols) - 1;

	while (stub && !text_equal(names + symbols[stub].st_name, "ember_no_walk"))
		stub--;
	for (size_t i = 0; stub && i < relocations->sh_size / sizeof(*calls); i++)
		if (runtime_entered_by(names + symbols[ELF64_R_SYM(calls[i].r_info)].st_name) &
		    runtimes)
			calls[i].r_info = ELF64_R_INFO(stub, ELF64_R_TYPE(calls[i].r_info));
}

void bpf_leave_out_walks(void *object, uint32_t runtimes)
{
	const Elf64_Ehdr *header = object;
	const Elf64_Shdr *sections = (const Elf64_Shdr *)((char *)object + header->e_shoff);

	for (const Elf64_Shdr *each = sections; each < sections + header->e_shnum; each++)
		if (each->sh_type == SHT_REL && sections[each->sh_info].sh_flags & SHF_EXECINSTR)
			redirect_calls(object, sections, each, runtimes);
}
