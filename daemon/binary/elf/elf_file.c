#include "binary/elf/elf_file.h"

#include <errno.h>
#include <sys/mman.h>
#include <xxhash.h>

#include "base/file.h"
#include "base/text.h"
#include "ember/limits.h"
#include "model/budget.h"

#define MAX_SEGMENTS 256
#define MAX_SECTIONS 8192
#define MAX_NOTE_BYTES (64 * KIB)
#define MAX_DYNAMIC_TAGS 4096
#define MAX_RELOCATIONS (4u << 20)

struct cursor elf_file_range(const struct elf_file *file, uint64_t offset, uint64_t size)
{
	struct cursor rest = cursor_after(file->bytes, offset);

	return cursor_slice(&rest, size);
}

const GElf_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type)
{
	for (size_t i = 0; i < file->segments.count; i++)
		if (file->segments.items[i].p_type == type)
			return &file->segments.items[i];
	return NULL;
}

const GElf_Phdr *elf_file_segment_at(const struct elf_file *file, uint64_t address)
{
	for (size_t i = 0; i < file->segments.count; i++) {
		const GElf_Phdr *segment = &file->segments.items[i];

		if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
			return segment;
	}
	return NULL;
}

struct cursor elf_file_from(const struct elf_file *file, uint64_t address)
{
	const GElf_Phdr *segment = elf_file_segment_at(file, address);

	if (!segment)
		return (struct cursor){.overrun = true};
	return cursor_after(elf_file_range(file, segment->p_offset, segment->p_filesz),
	                    address - segment->p_vaddr);
}

bool elf_file_section_by_index(const struct elf_file *file, size_t index, struct elf_section *ret)
{
	size_t size = elf_file_is_32_bit(file) ? sizeof(Elf32_Shdr) : sizeof(Elf64_Shdr);
	struct cursor in = elf_file_range(file, file->header.e_shoff + index * size, size);
	GElf_Shdr *header = &ret->header;

	if (index >= file->header.e_shnum || in.overrun)
		return false;
	header->sh_name = cursor_u32(&in);
	header->sh_type = cursor_u32(&in);
	header->sh_flags = elf_file_word(file, &in);
	header->sh_addr = elf_file_word(file, &in);
	header->sh_offset = elf_file_word(file, &in);
	header->sh_size = elf_file_word(file, &in);
	header->sh_link = cursor_u32(&in);
	header->sh_info = cursor_u32(&in);
	header->sh_addralign = elf_file_word(file, &in);
	header->sh_entsize = elf_file_word(file, &in);
	ret->index = index;
	ret->bytes = elf_file_range(file, ret->header.sh_offset,
	                            ret->header.sh_type == SHT_NOBITS ? 0 : ret->header.sh_size);
	return true;
}

bool elf_file_section(const struct elf_file *file, const char *name, struct elf_section *ret)
{
	struct elf_section names;
	size_t size = strlen(name) + 1;

	if (!elf_file_section_by_index(file, file->header.e_shstrndx, &names))
		return false;
	for (size_t i = 1; elf_file_section_by_index(file, i, ret); i++) {
		struct cursor text = cursor_after(names.bytes, ret->header.sh_name);

		if (text.left >= size && memcmp(text.at, name, size) == 0)
			return true;
	}
	return false;
}

bool elf_file_section_of_type(const struct elf_file *file, uint32_t type, struct elf_section *ret)
{
	for (size_t i = 1; elf_file_section_by_index(file, i, ret); i++)
		if (ret->header.sh_type == type)
			return true;
	return false;
}

uint64_t elf_file_dynamic(const struct elf_file *file, uint64_t tag)
{
	const GElf_Phdr *segment = elf_file_segment(file, PT_DYNAMIC);

	if (!segment)
		return 0;
	struct cursor entries = elf_file_range(file, segment->p_offset, segment->p_filesz);
	for (unsigned i = 0; i < MAX_DYNAMIC_TAGS; i++) {
		uint64_t found = elf_file_word(file, &entries);
		uint64_t value = elf_file_word(file, &entries);

		if (found == tag)
			return value;
		if (found == DT_NULL)
			break;
	}
	return 0;
}

bool elf_file_holds(const struct elf_file *file, uint64_t address, const void *bytes, size_t size)
{
	struct cursor rest = elf_file_from(file, address);

	return rest.left >= size && memcmp(rest.at, bytes, size) == 0;
}

/* On 32-bit x86 an entry has no addend: that is in the word itself. */
static bool find_relocation(const struct elf_file *file, struct cursor table, uint64_t size,
                            uint64_t address, struct relocation *ret)
{
	bool is_narrow = elf_file_is_32_bit(file);
	size_t entry_size = is_narrow ? sizeof(Elf32_Rel) : sizeof(Elf64_Rela);

	size = MIN(size, table.left);
	for (size_t left = MIN(size / entry_size, MAX_RELOCATIONS); left > 0; left--) {
		struct cursor entry = cursor_slice(&table, entry_size);

		elf_file_pace_scan(file, left, entry_size);
		if (elf_file_word(file, &entry) != address)
			continue;
		uint64_t info = elf_file_word(file, &entry);
		if (is_narrow)
			entry = elf_file_from(file, address);
		ret->symbol = is_narrow ? ELF32_R_SYM(info) : ELF64_R_SYM(info);
		ret->addend = elf_file_word(file, &entry);
		return true;
	}
	return false;
}

static bool find_dynamic_relocation(const struct elf_file *file, uint64_t table_tag,
                                    uint64_t size_tag, uint64_t address, struct relocation *ret)
{
	return find_relocation(file, elf_file_from(file, elf_file_dynamic(file, table_tag)),
	                       elf_file_dynamic(file, size_tag), address, ret);
}

bool elf_file_relocation(const struct elf_file *file, uint64_t address, struct relocation *ret)
{
	bool is_narrow = elf_file_is_32_bit(file);
	struct elf_section section;

	if (is_narrow && file->header.e_machine != EM_386)
		return false;
	/* A static executable has no dynamic segment, and applies its few relocations itself. */
	if (!elf_file_segment(file, PT_DYNAMIC))
		return elf_file_section_of_type(file, is_narrow ? SHT_REL : SHT_RELA, &section) &&
		       find_relocation(file, section.bytes, section.bytes.left, address, ret);
	return find_dynamic_relocation(file, DT_JMPREL, DT_PLTRELSZ, address, ret) ||
	       find_dynamic_relocation(file, is_narrow ? DT_REL : DT_RELA,
	                               is_narrow ? DT_RELSZ : DT_RELASZ, address, ret);
}

bool copy_mapped_text(struct cursor text, char *out, size_t capacity)
{
	size_t length =
		text.left ? strnlen((const char *)text.at, MIN(text.left, capacity - 1)) : 0;

	if (length == 0 || length == text.left)
		return false;
	memcpy(out, text.at, length);
	out[length] = '\0';
	return true;
}

static bool find_note_in(struct cursor notes, uint64_t alignment, const char *owner, uint32_t type,
                         struct cursor *ret)
{
	size_t total = notes.left;

	alignment = alignment == 8 ? 8 : 4;
	while (notes.left && total - notes.left < MAX_NOTE_BYTES) {
		uint32_t name_size = cursor_u32(&notes);
		uint32_t size = cursor_u32(&notes);
		uint32_t found_type = cursor_u32(&notes);
		struct cursor name = cursor_slice(&notes, name_size);

		cursor_bytes(&notes, (notes.left - total) % alignment);
		*ret = cursor_slice(&notes, size);
		if (!notes.overrun && found_type == type && name.left > strlen(owner) &&
		    memcmp(name.at, owner, strlen(owner) + 1) == 0)
			return true;
		cursor_bytes(&notes, (notes.left - total) % alignment);
	}
	return false;
}

/* Sections come first: the segments of a debug file describe the binary, not the file itself. */
bool elf_file_note(const struct elf_file *file, const char *owner, uint32_t type,
                   struct cursor *ret)
{
	struct elf_section section;

	for (size_t i = 1; elf_file_section_by_index(file, i, &section); i++)
		if (section.header.sh_type == SHT_NOTE &&
		    find_note_in(section.bytes, section.header.sh_addralign, owner, type, ret))
			return true;
	for (size_t i = 0; i < file->segments.count; i++) {
		const GElf_Phdr *segment = &file->segments.items[i];

		if (segment->p_type == PT_NOTE &&
		    find_note_in(elf_file_range(file, segment->p_offset, segment->p_filesz),
		                 segment->p_align, owner, type, ret))
			return true;
	}
	return false;
}

void format_build_id(struct cursor bytes, char out[BUILD_ID_TEXT_SIZE])
{
	out[0] = '\0';
	for (bool fits = bytes.left <= MAX_BUILD_ID_BYTES; fits && bytes.left; out += 2)
		snprintf(out, 3, "%02x", cursor_u8(&bytes));
}

/* Before 1.24 Go's linker wrote only an id of its own, which is text. A hash of it stands in. */
static void read_build_id(const struct elf_file *file, char out[BUILD_ID_TEXT_SIZE])
{
	struct cursor id;
	XXH128_canonical_t hash;

	out[0] = '\0';
	if (elf_file_note(file, "GNU", NT_GNU_BUILD_ID, &id)) {
		format_build_id(id, out);
	} else if (elf_file_note(file, "Go", NOTE_GO_BUILD_ID, &id) && id.left < KIB) {
		XXH128_canonicalFromHash(&hash, XXH3_128bits(id.at, id.left));
		format_build_id(cursor_over(&hash, sizeof(hash)), out);
	}
}

/* Does not use libelf, which allocates for as many sections as the header claims. */
static bool read_header(struct elf_file *file)
{
	uint8_t bytes[sizeof(Elf64_Ehdr)];
	struct cursor in = cursor_over(bytes, sizeof(bytes));
	GElf_Ehdr *header = &file->header;

	if (pread(file->fd, bytes, sizeof(bytes), 0) != sizeof(bytes))
		return false;
	cursor_copy(&in, header, offsetof(GElf_Ehdr, e_entry));
	header->e_entry = elf_file_word(file, &in);
	header->e_phoff = elf_file_word(file, &in);
	header->e_shoff = elf_file_word(file, &in);
	cursor_copy(&in, &header->e_flags, sizeof(*header) - offsetof(GElf_Ehdr, e_flags));
	if (!header->e_shoff)
		header->e_shnum = 0;
	return memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
	       (elf_file_is_32_bit(file) || header->e_ident[EI_CLASS] == ELFCLASS64) &&
	       header->e_ident[EI_DATA] == ELFDATA2LSB && header->e_shnum <= MAX_SECTIONS;
}

static void read_segments(struct elf_file *file)
{
	struct cursor in = cursor_after(file->bytes, file->header.e_phoff);
	Elf64_Phdr wide;
	Elf32_Phdr narrow;

	for (int i = 0; i < MIN(file->header.e_phnum, MAX_SEGMENTS); i++) {
		if (elf_file_is_32_bit(file)) {
			cursor_copy(&in, &narrow, sizeof(narrow));
			wide = (Elf64_Phdr){narrow.p_type,  narrow.p_flags, narrow.p_offset,
			                    narrow.p_vaddr, narrow.p_paddr, narrow.p_filesz,
			                    narrow.p_memsz, narrow.p_align};
		} else {
			cursor_copy(&in, &wide, sizeof(wide));
		}
		if (!in.overrun)
			VECTOR_PUSH(file->segments, wide);
	}
}

int elf_file_open(int fd, struct elf_file **ret)
{
	AUTO(elf_file_destroy) struct elf_file *file = NEW(struct elf_file);

	file->fd = fd;
	if (fstat(fd, &file->status) < 0)
		return -errno;
	if (!S_ISREG(file->status.st_mode) || !read_header(file))
		return -ENOEXEC;
	const void *bytes = mmap(NULL, file->status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (bytes == MAP_FAILED)
		return -errno;
	file->bytes = cursor_over(bytes, file->status.st_size);
	file->mount = mount_of(fd);
	read_segments(file);
	read_build_id(file, file->build_id);
	*ret = TAKE(file);
	return 0;
}

void elf_file_destroy(struct elf_file *file)
{
	if (!file)
		return;
	elf_end(file->elf);
	if (file->bytes.at)
		munmap((void *)file->bytes.at, file->bytes.left);
	close(file->fd);
	for (size_t i = 0; i < file->inflated.count; i++)
		free(file->inflated.items[i]);
	free(file->inflated.items);
	free(file->segments.items);
	free(file);
}

bool elf_file_changed(struct elf_file *file)
{
	char build_id[sizeof(file->build_id)];
	struct stat now;

	if (fstat(file->fd, &now) < 0 || now.st_size != file->status.st_size)
		return true;
	if (memcmp(&now.st_mtim, &file->status.st_mtim, sizeof(now.st_mtim)) == 0)
		return false;
	/* A mere touch leaves the build id in place. */
	read_build_id(file, build_id);
	if (!build_id[0] || !text_equal(build_id, file->build_id))
		return true;
	file->status = now;
	return false;
}

void elf_file_release_pages(const struct elf_file *file)
{
	/* Not if libelf has the file: its changes to the section headers would be lost. */
	if (file && !file->elf)
		madvise((void *)file->bytes.at, file->bytes.left, MADV_DONTNEED);
}

void elf_file_pace_scan(const struct elf_file *file, size_t step, size_t step_size)
{
	enum {
		STEPS_AT_ONCE = 4096
	};

	if (step == 0 || step % STEPS_AT_ONCE != 0)
		return;
	/* Use an eighth of the share: other workers may scan, and lookups leave pages too. */
	size_t turns = budget_limit(SHARE_FILE_PAGES, 32 * MIB) / 8 / (STEPS_AT_ONCE * step_size);
	if (step / STEPS_AT_ONCE % MAX(turns, 1) == 0)
		elf_file_release_pages(file);
}

void append_mapped_text(struct buffer *out, struct cursor text)
{
	char copy[EMBER_MAX_NAME + 2];

	if (!copy_mapped_text(text, copy, sizeof(copy)))
		copy[0] = '\0';
	buffer_append(out, copy, strlen(copy) + 1);
}
