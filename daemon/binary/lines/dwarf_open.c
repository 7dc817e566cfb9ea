#include "binary/lines/dwarf_open.h"

#include <sys/mman.h>

#include "binary/elf/compressed.h"

#define MAX_SECTION_BYTES (2048 * MIB)

static void set_contents(Elf_Data *data, const struct buffer *contents)
{
	if (!data)
		return;
	data->d_buf = contents->data;
	data->d_size = contents->size;
	data->d_type = ELF_T_BYTE;
}

/* Inflates it here, since libelf knows zstd only from 0.189 on, and only if built with it. */
static void inflate_section(struct elf_file *file, struct elf_section *section)
{
	Elf_Scn *handle = elf_getscn(file->elf, section->index);
	AUTO_BUFFER struct buffer contents = {0};

	if (section_contents(file, section, MAX_SECTION_BYTES, &contents).overrun)
		return;
	/* Set both: whether libdw reads the data or the raw data depends on its version. */
	set_contents(elf_getdata(handle, NULL), &contents);
	set_contents(elf_rawdata(handle, NULL), &contents);
	section->header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
	section->header.sh_size = contents.size;
	gelf_update_shdr(handle, &section->header);
	VECTOR_PUSH(file->inflated, TAKE(contents.data));
}

/* libelf changes the section headers in place, so make them writable. The mapping is private. */
static void open_in_libelf(struct elf_file *file)
{
	size_t start = MIN(file->header.e_shoff, file->bytes.left) & -getpagesize();
	size_t size = getpagesize() + file->header.e_shnum * sizeof(Elf64_Shdr);

	mprotect((char *)file->bytes.at + start, MIN(size, file->bytes.left - start),
	         PROT_READ | PROT_WRITE);
	elf_version(EV_CURRENT);
	file->elf = elf_memory((char *)file->bytes.at, file->bytes.left);
}

Dwarf *dwarf_open(struct elf_file *file)
{
	struct elf_section section;

	if (!file->elf)
		open_in_libelf(file);
	for (size_t i = 1; elf_file_section_by_index(file, i, &section); i++)
		if (section.header.sh_flags & SHF_COMPRESSED)
			inflate_section(file, &section);
	return dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
}
