#include "made_elf.h"

#include <elf.h>

#include "base/memory.h"

#if defined(__x86_64__)
#define MACHINE EM_X86_64
#else
#define MACHINE EM_AARCH64
#endif

struct buffer made_elf(const struct made_section *sections, size_t count)
{
	Elf64_Ehdr header = {
		.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
	                    EV_CURRENT},
		.e_type = ET_EXEC,
		.e_machine = MACHINE,
		.e_version = EV_CURRENT,
		.e_phoff = sizeof(header),
		.e_shoff = sizeof(header) + count * sizeof(Elf64_Phdr),
		.e_ehsize = sizeof(header),
		.e_phentsize = sizeof(Elf64_Phdr),
		.e_phnum = count,
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = count + 2,
		.e_shstrndx = count + 1,
	};
	AUTO_FREE Elf64_Phdr *segments = allocate(header.e_phnum, sizeof(*segments));
	AUTO_FREE Elf64_Shdr *table = allocate(header.e_shnum, sizeof(*table));
	size_t names = header.e_shoff + header.e_shnum * sizeof(*table);
	struct buffer file = {0};

	buffer_extend(&file, names + 1);
	file.data[names] = '\0';
	for (size_t i = 0; i < count; i++) {
		table[i + 1].sh_name = file.size - names;
		buffer_append(&file, sections[i].name, strlen(sections[i].name) + 1);
	}
	table[count + 1] = (Elf64_Shdr){0, SHT_STRTAB, 0, 0, names, file.size - names};
	for (size_t i = 0; i < count; i++) {
		uint64_t address = sections[i].address;
		size_t size = sections[i].bytes.left;

		buffer_append(&file, &(uint64_t){0}, -file.size % 8);
		table[i + 1] = (Elf64_Shdr){
			table[i + 1].sh_name, SHT_PROGBITS, SHF_ALLOC, address, file.size, size};
		segments[i] =
			(Elf64_Phdr){PT_LOAD, PF_R | PF_X, file.size, address, address, size, size};
		buffer_append(&file, sections[i].bytes.at, size);
	}
	memcpy(file.data, &header, sizeof(header));
	memcpy(file.data + header.e_phoff, segments, header.e_phnum * sizeof(*segments));
	memcpy(file.data + header.e_shoff, table, header.e_shnum * sizeof(*table));
	return file;
}
