#include "binary/elf/thread_local.h"

#define MOST_SECTIONS 256

int64_t thread_local_offset(const struct elf_file *file, const GElf_Phdr *block, uint64_t offset)
{
	uint64_t mask = MAX(block->p_align, 1) - 1;

	/* arm64 puts the block after a two-word header, and x86-64 before the thread pointer. */
	if (file->header.e_machine == EM_AARCH64)
		return (int64_t)(offset + 16 + ((block->p_vaddr - 16) & mask));
	return (int64_t)(offset - block->p_memsz - (-(block->p_vaddr + block->p_memsz) & mask));
}

/* The thread-local symbol's index in the table of that type, or 0. */
static uint32_t find_symbol(const struct elf_file *file, uint32_t table, const char *name,
                            Elf64_Sym *ret)
{
	struct elf_section symbols, names;

	if (!elf_file_section_of_type(file, table, &symbols) ||
	    !elf_file_section_by_index(file, symbols.header.sh_link, &names))
		return 0;
	for (uint32_t index = 0; symbols.bytes.left >= sizeof(*ret); index++) {
		elf_file_pace_scan(file, index, sizeof(*ret));
		cursor_copy(&symbols.bytes, ret, sizeof(*ret));
		struct cursor text = cursor_after(names.bytes, ret->st_name);
		if (ELF64_ST_TYPE(ret->st_info) == STT_TLS && text.left > strlen(name) &&
		    memcmp(text.at, name, strlen(name) + 1) == 0)
			return index;
	}
	return 0;
}

static int kind_of(uint32_t type)
{
	switch (type) {
	case R_X86_64_TPOFF64:
	case R_AARCH64_TLS_TPREL:
		return ACCESS_OFFSET;
	case R_X86_64_TLSDESC:
	case R_AARCH64_TLSDESC:
		return ACCESS_DESCRIPTOR;
	case R_X86_64_DTPMOD64:
	case R_AARCH64_TLS_DTPMOD:
		return ACCESS_MODULE;
	default:
		return ACCESS_NONE;
	}
}

static struct thread_local_access find_slot(const struct elf_file *file, struct cursor relocations,
                                            uint32_t symbol)
{
	Elf64_Rela each;

	for (size_t i = 0; relocations.left >= sizeof(each); i++) {
		elf_file_pace_scan(file, i, sizeof(each));
		cursor_copy(&relocations, &each, sizeof(each));
		if (ELF64_R_SYM(each.r_info) == symbol && kind_of(ELF64_R_TYPE(each.r_info)))
			return (struct thread_local_access){kind_of(ELF64_R_TYPE(each.r_info)),
			                                    .slot.v = each.r_offset};
	}
	return (struct thread_local_access){0};
}

struct thread_local_access thread_local_find(const struct elf_file *file, const char *name)
{
	const GElf_Phdr *block = elf_file_segment(file, PT_TLS);
	struct thread_local_access found = {0};
	struct elf_section section;
	Elf64_Sym symbol;

	if (elf_file_is_32_bit(file))
		return found;

	uint32_t index = find_symbol(file, SHT_DYNSYM, name, &symbol);
	bool is_program = file->header.e_type == ET_EXEC || elf_file_segment(file, PT_INTERP) ||
	                  elf_file_dynamic(file, DT_FLAGS_1) & DF_1_PIE;
	/* An executable exports the symbol only if the linker was told to, so try .symtab too. */
	if (is_program && block && (index || find_symbol(file, SHT_SYMTAB, name, &symbol)) &&
	    symbol.st_shndx != SHN_UNDEF)
		return (struct thread_local_access){
			ACCESS_FIXED, thread_local_offset(file, block, symbol.st_value)};
	for (size_t i = 1; index && !found.kind && i < MOST_SECTIONS; i++)
		if (elf_file_section_by_index(file, i, &section) &&
		    section.header.sh_type == SHT_RELA)
			found = find_slot(file, section.bytes, index);
	return found;
}
